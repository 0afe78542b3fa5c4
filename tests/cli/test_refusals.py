"""The fuzzer learns what a compiler refuses, and spends its compilations on the rest."""

import json

from support import fuzz_ops, python

HEAD = """import numpy as np
from opdrift.worker.errors import UntranslatableError

takes, gradients, batch_size, rounds = "program", False, 8, 1
"""
# Runs relu and to, and notes each call that it is given.
BACKEND = """
def backend(program, inputs):
    for node in program.nodes:
        with open(__file__ + ".calls", "a") as calls:
            print(node.op, node.result.dtype, *node.attributes.values(), file=calls)
        {check}

    def run(*arrays):
        values = dict(zip(program.inputs, arrays))
        for node in program.nodes:
            x = values[node.operands[0]]
            y = np.maximum(x, 0) if node.op == "relu" else x
            values[node.result] = np.asarray(y).astype(node.result.dtype)
        return [values[each] for each in program.outputs]

    return run
"""


def fuzz(folder, settings, check="pass"):
    (folder / "mine.py").write_text(HEAD + settings + BACKEND.format(check=check))
    backend = f"--backends={folder}/mine.py@{python()}"
    result = fuzz_ops(backend, f"--stats={folder}/stats.json", "-seed=1", "-runs=600", cwd=folder)
    assert result.returncode == 0, result.stderr
    calls = (folder / "mine.py.calls").read_text().splitlines()
    return json.loads((folder / "stats.json").read_text()), [line.split() for line in calls]


def test_a_mode_that_is_always_refused_is_seldom_drawn_but_not_forgotten(tmp_path):
    check = "if node.attributes['inplace']: raise NotImplementedError"
    stats, _ = fuzz(tmp_path, "operators, dtypes = 'relu', 'f32'\n", check)
    relu = stats["operators"]["relu"]
    assert 0.02 < relu["reasons"]["not supported"] / relu["comparisons"] < 0.3


def test_a_program_with_no_translation_does_not_spoil_its_batch(tmp_path):
    # Nothing that the fuzzer can learn.
    check = "if node.result.elements % 5 == 2: raise UntranslatableError('no', node.result.node)"
    stats, _ = fuzz(tmp_path, "operators, dtypes = 'relu', 'f32'\n", check)
    assert stats["operators"]["relu"]["reasons"]["not supported"] > 50
    assert stats["batched"] > 0.55 * stats["programs"]


def test_no_cast_is_drawn_to_a_float_that_the_backend_lacks(tmp_path):
    _, calls = fuzz(tmp_path, "operators, dtypes = 'to', 'f32,f16'\n")
    assert {dtype for _, dtype, _ in calls if "float" in dtype} == {"float32", "float16"}


def test_a_compiler_that_lacks_most_operators_gets_those_that_it_has(tmp_path):
    check = "if node.op not in ('relu', 'to'): raise NotImplementedError"
    stats, calls = fuzz(tmp_path, "operators, dtypes = 'to,activation,pool', 'f32'\n", check)
    counts = stats["operators"].values()
    share = sum(op["not_comparable"] for op in counts) / sum(op["comparisons"] for op in counts)
    assert share < 0.3
    assert len({op for op, *_ in calls}) > 25
