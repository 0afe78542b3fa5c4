"""A backend in one Python file of the user's."""

import json
import signal

import pytest
from campaign import Campaign, processes_of, wait_until
from support import (
    BIN,
    ELU,
    SEEDS,
    case_in,
    fuzz_ops,
    in_python,
    opdrift,
    python,
    python_with,
    replay,
    report,
    run,
    tokens,
    write_program,
)

SOUND = "def backend(graph_module, example_inputs):\n    return graph_module.forward\n"
RELU_AS_ABS = """import torch

def backend(graph_module, example_inputs):
    for node in graph_module.graph.nodes:
        if node.target is torch.nn.functional.relu:
            node.target = torch.abs
    graph_module.recompile()
    return graph_module.forward
"""
NUMPY = """import numpy as np

takes = "program"
FUNCTIONS = {{"neg": np.negative, "relu": {relu}}}

def backend(program, inputs):
    def compiled(*arrays):
        tensors = dict(zip((x.name for x in program.inputs), arrays))
        for node in program.nodes:
            (call,) = node.calls
            name = call.function.split(".")[-1]
            if name not in FUNCTIONS:
                raise NotImplementedError(name)
            tensors[call.results[0]] = FUNCTIONS[name](tensors[dict(call.arguments)["self"].name])
        return [tensors[y.name] for y in program.outputs]

    return compiled
"""
X = "x = input f32[4,6] fill=uniform(-1,1) seed=1"


@pytest.fixture
def chain(tmp_path):
    lines = X + " grad", "a = tanh(x)", "b = relu(a)", "y = softmax(b) dim=1"
    return write_program(tmp_path / "p.ops", *lines, "backward y f32[4,6] fill=uniform(-1,1)")


@pytest.fixture
def backend(tmp_path):
    def write(text, name="mine.py", interpreter=None):
        path = tmp_path / "it's @ home: here" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return f"--backends={path}@{interpreter or python()}"

    return write


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + SOUND.replace("\n", "\r\n").encode(),
        "from beside import backend\nif __name__ == '__main__':\n    raise SystemExit(1)\n",
        "backend = 'aot_eager'\n",
    ],
)
def test_sound_compile_backend_is_judged_and_quiet(text, backend, chain):
    backend(SOUND, "beside.py")
    (result,) = replay(chain, backend(text))
    assert (result["verdict"], result["comparisons"], result["not_comparable"]) == (
        "agrees",
        32,
        {},
    )


def test_fault_is_attributed_and_reduced_and_its_script_passes_once_it_is_fixed(
    backend, chain, tmp_path
):
    result, folder = report(chain, tmp_path / "out", backend(RELU_AS_ABS))
    assert (case_in(folder)["signature"], case_in(folder)["nodes"]) == ("output:relu:mine", 1)
    assert "fails as it should" in result.stdout
    assert "a wrong result on mine" in (folder / "issue.md").read_text()
    assert "fails with output:relu:mine" in opdrift("bisect", folder, "--python", python()).stdout
    backend(SOUND)
    assert run(python(), folder / "repro.py").returncode == 0


def test_campaign_finds_the_fault_through_a_relative_path(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(RELU_AS_ABS)
    monkeypatch.chdir(tmp_path)
    arguments = f"--backends=mine.py@{python()}", "--ops=relu", "--dtypes=f32", "--jobs=1"
    with Campaign(tmp_path / "out", *arguments) as campaign:
        campaign.finish(findings=1)
    assert {signature.split(":", 1)[1] for signature in campaign.new()} == {"relu:mine"}


@pytest.mark.parametrize(
    ("effect", "signature"),
    [
        ("raise KeyError(node)", "error:tanh:mine"),
        ("__import__('os').abort()", "crash:tanh:mine"),
        ("raise NotImplementedError", None),
    ],
)
def test_failure_in_one_operator_is_named_and_a_refusal_is_counted(
    effect, signature, backend, chain
):
    loop = "    for node in graph_module.graph.nodes:\n        if 'tanh' in str(node.target): "
    text = SOUND.replace("    return", f"{loop}{effect}\n    return")
    result = opdrift("replay", chain, backend(text))
    assert (tokens(result), result.returncode) == (([signature], 1) if signature else ([], 3))
    if signature == "error:tanh:mine":
        assert "at mine.py:3" in result.stdout


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        ("x = 1\nimport no_such_module\n", "mine.py", 'mine.py", line 2, in <module>'),
        ("def backend(:\n", "mine.py", "SyntaxError"),
        ("import sys\nsys.exit(0)\n", "mine.py", "does not import"),
        ("import os\nos.abort()\n", "mine.py", "died of SIGABRT"),
        ("def compiler(graph, inputs): pass\n", "mine.py", "defines no function `backend`"),
        (SOUND + "takes = 'onxx'\n", "mine.py", "must be one of"),
        (SOUND + "rounds = '4'\n", "mine.py", "`rounds = '4'`"),
        (SOUND + "batch_size = 0\n", "mine.py", "`batch_size = 0`, which must be 1 or more"),
        (SOUND + "operators = 'rellu'\n", "mine.py", "did you mean 'relu'"),
        (SOUND + "requires = ['absent']\n", "mine.py", "pip install absent"),
        (SOUND + "def start(): raise OSError('no licence')\n", "mine.py", "no licence"),
        ("def backend(): pass\n", "mine.py", "fails even on"),
        (SOUND, "torch.py", "give the file another name"),
        (SOUND, "my own.py", "letters, digits"),
    ],
)
def test_broken_file_is_an_error_and_no_finding(text, name, words, backend, chain):
    result = opdrift("replay", chain, backend(text, name))
    assert (result.returncode, tokens(result)) == (2, [])
    assert words in result.stderr


def test_missing_file_stops_a_campaign_before_it_starts(tmp_path):
    result = opdrift("fuzz", f"--backends={tmp_path}/absent.py", "--out", tmp_path / "out")
    assert (result.returncode, "which is not there" in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_framework_that_is_not_torch_gets_the_calls_as_data(backend, tmp_path):
    program = write_program(
        tmp_path / "p.ops", X + " layout=permuted(1,0)", "a = relu(x)", "y = neg(a)"
    )
    sound = NUMPY.format(relu="lambda x: np.maximum(x, 0)")
    assert replay(program, backend(sound))[0]["verdict"] == "agrees"
    result, folder = report(program, tmp_path / "out", backend(NUMPY.format(relu="np.abs")))
    assert case_in(folder)["signature"] == "output:relu:mine"
    assert "fails as it should" in result.stdout
    assert "import torch" not in (folder / "repro.py").read_text()
    backend(sound)
    assert run(python(), folder / "repro.py").returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "takes = 'program'\ndef backend(_, inputs):\n    return lambda x: [-inputs[0]]\n",
        "def backend(graph, inputs):\n    ys = graph(*inputs)\n    return lambda *_: ys\n",
    ],
)
def test_backend_that_keeps_its_example_inputs_is_reported_like_any_other(text, backend, tmp_path):
    program = write_program(tmp_path / "p.ops", X, "y = neg(x)")
    result, folder = report(program, tmp_path / "out", backend(text))
    case = case_in(folder)
    assert (result.returncode, case["signature"]) == (1, "output:neg:mine")
    assert (case["reproduced"], case["elements"]) == (case["attempts"], 2)
    assert "fails as it should" in result.stdout
    assert "on other values than the first" in (folder / "issue.md").read_text()
    assert "finding, on other random values" in opdrift("replay", program, backend(text)).stdout


def test_framework_with_no_backward_pass_is_judged_on_its_results(backend, tmp_path):
    lines = X + " grad", "y = relu(x)", "backward y f32[4,6] fill=constant(1)"
    program = write_program(tmp_path / "p.ops", *lines)
    text = "gradients = False\n" + NUMPY
    (result,) = replay(program, backend(text.format(relu="lambda x: np.maximum(x, 0)")))
    assert result["verdict"] == "agrees"
    assert list(result["not_comparable"]) == ["the backend has no backward pass"]
    result, folder = report(program, tmp_path / "out", backend(text.format(relu="np.abs")))
    assert case_in(folder)["signature"] == "output:relu:mine"
    assert "fails as it should" in result.stdout


def test_fuzzer_draws_no_backward_pass_for_a_function_that_has_none(backend, tmp_path):
    text = (
        "takes = 'function'\ngradients = False\n"
        "backend = lambda model, inputs: lambda *xs: [y.detach() for y in model(*xs)]\n"
    )
    flags = backend(text), "--ops=relu", "--dtypes=f32", f"--record={tmp_path}/record"
    result = fuzz_ops(*flags, "-seed=1", "-runs=40", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    programs = (tmp_path / "record").read_text().split("\nend\n")
    # libFuzzer's first inputs are raw bytes.
    assert len(programs) > 30
    assert not any("\nbackward" in program for program in programs[3:])


def test_report_says_only_what_was_seen(backend, tmp_path):
    def issue(lines, results):
        text = f"takes = 'program'\ndef backend(p, _):\n    return lambda x, *_: {results}\n"
        program = write_program(tmp_path / "p.ops", *lines)
        result, folder = report(program, tmp_path / "out", backend(text))
        assert "fails as it should" in result.stdout
        return (folder / "issue.md").read_text()

    lost = issue(
        [X + " grad", "y = neg(x)", "backward y f32[4,6] fill=constant(1)"],
        "[-x] + [None] * len(p.leaves)",
    )
    assert ("missing" in lost, "shape []" in lost) == (True, False)
    wide = issue(["x = input i64[1] values=[1]", "y = exp(x)"], "[__import__('numpy').exp(x)]")
    assert wide.splitlines()[0].endswith("with int64")


def test_file_may_take_an_onnx_model(backend, chain):
    text = (
        "takes = 'onnx'\ndef backend(path, inputs):\n    import onnxruntime\n"
        "    session = onnxruntime.InferenceSession(path)\n"
        "    return lambda feeds: [y + 1 for y in session.run(None, feeds)]\n"
    )
    result = opdrift("replay", chain, backend(text, interpreter=python_with("onnx")))
    assert tokens(result) == ["output:tanh:mine:runtime"]


@pytest.mark.parametrize(("slowdown", "found"), [(1, ["hang:relu:mine"]), (600, [])])
def test_file_says_how_long_compiling_may_take(slowdown, found, backend, tmp_path):
    text = NUMPY.format(relu="lambda x: (__import__('time').sleep(2), np.maximum(x, 0))[1]")
    text += f"compile_slowdown = {slowdown}\nrounds = 1\n"
    program = write_program(tmp_path / "p.ops", X, "y = relu(x)")
    assert tokens(opdrift("replay", program, backend(text), "--hang-seconds=1")) == found


@pytest.mark.parametrize(
    ("name", "status"), [("mine", 0), ("mine.py", 0), ("other.py", 1), ("mien", 2)]
)
def test_known_issue_may_name_the_file(name, status, backend, tmp_path):
    entry = {"id": "a", "op": "relu", "kinds": ["output"], "backends": [name], "cause": "Ours."}
    (tmp_path / "k.json").write_text(json.dumps({"format": 2, "issues": [entry]}))
    program = write_program(tmp_path / "p.ops", X, "a = relu(x)", "y = neg(x)")
    flags = backend(NUMPY.format(relu="np.abs")), f"--known={tmp_path}/k.json"
    assert opdrift("replay", program, *flags).returncode == status


def test_import_loads_a_module_in_the_worker_and_in_the_script(tmp_path):
    (tmp_path / "plug_in.py").write_text("import torch\ntorch.nn.functional.relu = torch.abs\n")
    program = write_program(tmp_path / "p.ops", X, "y = relu(x)")
    flags = f"--backends=torch:cpu@{python()}", "--import", "plug_in"
    result, folder = report(program, tmp_path / "out", *flags, env={"PYTHONPATH": str(tmp_path)})
    assert case_in(folder)["signature"] == "output:relu:torch"
    assert "fails as it should" in result.stdout
    assert opdrift("replay", program, flags[0], "--import", "os; evil()").returncode == 2


def test_engine_checks_a_program_with_no_libtorch_linked(tmp_path):
    tool = BIN / "check_without_libtorch"
    assert "torch" not in " ".join(line.split()[0] for line in run("ldd", tool).stdout.splitlines())
    backend = f"--backends=torch@{python()}"
    assert int(run(tool, SEEDS / "report_e.ops", backend).stdout.split()[0]) > 10
    program = write_program(tmp_path / "elu.ops", *ELU)
    assert run(tool, program, backend, env=in_python("elu_drifts")).stdout.startswith("output:elu:")


def test_backend_that_keeps_memory_is_restarted(backend, tmp_path):
    text = f"""takes = "program"
hoard = []

def backend(program, inputs):
    hoard.append(b"x" * (300 << 20))
    print(len(hoard), file=open({str(tmp_path / "held")!r}, "a"))
    raise NotImplementedError
"""
    assert not tokens(fuzz_ops(backend(text), "--ops=core", "-seed=1", "-runs=12", cwd=tmp_path))
    held = [int(line) for line in (tmp_path / "held").read_text().split()]
    assert len(held) > 6 >= max(held)


def test_doctor_gives_the_command_to_a_file_that_asks_for_it(backend):
    text = """takes = "program"

def backend(program, inputs, command):
    raise NotImplementedError("given " + command[0])
"""
    result = opdrift("doctor", backend(text), "--command=my-compiler {model}")
    assert result.returncode == 0, result.stderr
    assert " starts, but" in result.stdout
    assert "given my-compiler" in result.stdout


def test_a_compiler_that_hangs_holds_up_no_campaign_and_ends_with_it(tmp_path):
    marker = tmp_path / "compiler"
    (tmp_path / "mine.py").write_text(
        "import subprocess, sys\ntakes = 'program'\n"
        "def backend(program, inputs):\n"
        "    hangs = 'import signal; signal.pause()'\n"
        f"    subprocess.run([sys.executable, '-c', hangs, '={marker}'])\n"
    )
    pending = tmp_path / "out/work/inbox/1.json"
    pending.parent.mkdir(parents=True)
    pending.write_text(json.dumps({"program": (SEEDS / "relu.ops").read_text()}))
    flags = f"--backends={tmp_path}/mine.py@{python()}", "--hang-seconds=3000", "--reduce-time=0"
    with Campaign(tmp_path / "out", *flags) as campaign:
        campaign.wait_for(lambda: len(processes_of(marker)) == 3)  # Two workers and the reducer.
        campaign.process.send_signal(signal.SIGINT)
        wait_until(lambda: campaign.process.poll() is not None)
    assert (campaign.process.returncode, pending.exists()) == (3, True)
    wait_until(lambda: not processes_of(marker))
