"""A compiler takes many programs in one compilation, and that hides no fault."""

import json

import pytest
from support import fuzz_ops, opdrift, python, tokens

SOUND = "def backend(graph_module, example_inputs):\n    return graph_module.forward\n"
# The fault is in one relu, which it first meets in a batch, and knows again by its shape.
PLANTED = """import os, pathlib, torch

victim = pathlib.Path(__file__).with_name("victim")
rounds = 3

def larger(x, **_):
    return x.relu() + 1

def steeper(x, **_):
    return x.relu() + (x - x.detach())

def backend(graph_module, example_inputs):
    nodes = list(graph_module.graph.nodes)
    for node in nodes:
        if node.target is not torch.nn.functional.relu or node.kwargs.get("inplace"):
            continue
        x = node.meta["example_value"]
        shape = str((x.shape, x.requires_grad))
        # Next to another relu, the fault might change nothing.
        is_alone = node.args[0].op == "placeholder" and list(node.users) == nodes[-1:]
        is_seen = is_alone and x.numel() > 20 and {suits}
        if is_seen and len(nodes[-1].args[0]) > 4 and not victim.exists():
            victim.write_text(shape)
        if is_seen and victim.exists() and victim.read_text() == shape:
            first = {{}}
            def stale(x, first=first, **_):
                return x.relu() + (x - first.setdefault("x", x.detach().clone()))
            {effect}
    graph_module.recompile()
    return graph_module.forward
"""
FAULTS = {
    "result": ("output", "True", "node.target = larger"),
    "gradient": ("gradient", "x.requires_grad", "node.target = steeper"),
    "later values": ("output", "not x.requires_grad", "node.target = stale"),
    "error": ("error", "True", "raise KeyError(node)"),
    "crash": ("crash", "True", "os.abort()"),
}
IN_LARGE_GRAPHS = """rounds = 1

def backend(graph_module, example_inputs):
    def compiled(*inputs):
        outputs = graph_module(*inputs)
        if len(outputs) > 7:
            {effect}
        return outputs

    return compiled
"""


def is_batch(program):
    """The generator calls a result v1, and a batch calls it y1."""
    return "\ny" in program.read_text()


def fuzz(folder, backend, *flags):
    (folder / "mine.py").write_text(backend)
    options = f"--backends={folder}/mine.py@{python()}", "--ops=relu,neg", "--dtypes=f32"
    files = f"--stats={folder}/stats.json", f"-exact_artifact_path={folder}/found"
    result = fuzz_ops(*options, *files, "-seed=1", *flags)
    return result, json.loads((folder / "stats.json").read_text()), options[0]


@pytest.mark.parametrize(("setting", "least", "most"), [("", 0.5, 0.99), ("batch_size = 1", 0, 0)])
def test_most_programs_share_a_compilation_unless_the_file_says_not(setting, least, most, tmp_path):
    result, stats, _ = fuzz(tmp_path, f"{SOUND}rounds = 2\n{setting}\n", "-runs=80")
    assert result.returncode == 0, result.stderr
    assert least <= stats["batched"] / stats["programs"] <= most
    assert stats["programs"] - stats["reruns"] >= 78


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_one_program_of_a_batch_is_reported_for_that_program(fault, tmp_path):
    kind, suits, effect = FAULTS[fault]
    result, _, _ = fuzz(tmp_path, PLANTED.format(suits=suits, effect=effect), "-runs=400")
    assert tokens(result) == [f"{kind}:relu:mine"], result.stderr
    assert not is_batch(tmp_path / "found")


@pytest.mark.parametrize(
    ("kind", "effect"),
    [("output", "return [y + 1 for y in outputs]"), ("error", "raise KeyError")],
)
def test_a_fault_that_only_a_batch_shows_is_reported_for_the_batch(kind, effect, tmp_path):
    result, _, backend = fuzz(tmp_path, IN_LARGE_GRAPHS.format(effect=effect), "-runs=400")
    assert [token.split(":")[0] for token in tokens(result)] == [kind], result.stderr
    assert is_batch(tmp_path / "found")
    assert tokens(opdrift("replay", tmp_path / "found", backend)) == tokens(result)
