"""The backends that show only the ends of a graph, each on its real framework."""

import json

import pytest
from support import (
    ELU,
    ROOT,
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

CHAIN = [
    "x = input f32[4,6] fill=uniform(-1,1) seed=1 grad",
    "a = mul(x, x)",
    "b = add(a, x)",
    "c = relu(b)",
    "y = softmax(c) dim=1",
    "backward y f32[4,6] fill=uniform(-1,1) seed=2",
]


@pytest.fixture(autouse=True)
def system_compiler(monkeypatch):
    # Inductor would take ours, which may have no OpenMP.
    monkeypatch.delenv("CXX", raising=False)


@pytest.fixture
def chain(tmp_path):
    return write_program(tmp_path / "chain.ops", *CHAIN)


def assert_all_compared(results):
    for result in results:
        assert (result["verdict"], result["not_comparable"]) == ("agrees", {}), result
        assert result["comparisons"] > 0


def assert_results_compared(results):
    for result in results:
        assert result["verdict"] == "agrees", result
        assert set(result["not_comparable"]) <= {"the backend has no backward pass"}


def signatures(result):
    return [finding["signature"] for finding in result["findings"]]


def test_torchscript_runs_views_writes_and_control_flow(tmp_path):
    flow = write_program(
        tmp_path / "flow.ops", CHAIN[0], "a = tanh(x) within=loop", "y = relu(a) within=branch"
    )
    programs = flow, SEEDS / "report_d.ops", SEEDS / "report_e.ops"
    assert_all_compared(replay(*programs, f"--backends=torchscript@{python()}"))


def test_backend_may_use_the_old_executor_of_torchscript(chain, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch\ntakes = 'function'\ntorch._C._jit_set_profiling_executor(False)\n"
        "backend = lambda model, inputs: torch.jit.trace(model, inputs)\n"
    )
    assert_all_compared(replay(chain, chain, f"--backends={tmp_path}/mine.py@{python()}"))


def test_torchscript_fault_that_needs_a_third_call(tmp_path):
    backend = f"--backends=torchscript@{python()}"
    planted = in_python("optimised_elu_drifts")
    result, folder = report(SEEDS / "report_e.ops", tmp_path, backend, "--dtypes=f32", env=planted)
    assert (case_in(folder)["signature"], case_in(folder)["nodes"]) == ("output:elu:torchscript", 1)
    assert "fails as it should" in result.stdout
    assert run(python(), folder / "repro.py").returncode == 0


def test_compile_runs_forward_and_backward_and_a_bad_lowering_is_named(chain):
    backend = f"--backends=compile@{python()}"
    assert_all_compared(replay(chain, backend))
    # Inductor's cache of graphs does not know that a lowering has changed.
    planted = {**in_python("inductor_lowers_relu_as_abs"), "TORCHINDUCTOR_FX_GRAPH_CACHE": "0"}
    assert signatures(replay(chain, backend, env=planted)[0]) == ["output:relu:compile"]


def test_dynamic_shapes_reach_a_backend_that_asks_for_them(tmp_path):
    source = """import torch
dynamic = {}
def backend(graph_module, example_inputs):
    if ".elu(" in graph_module.code and any(type(x) is torch.SymInt for x in example_inputs):
        raise RuntimeError("a size is a symbol")
    return graph_module.forward
"""
    backend = f"--backends={tmp_path}/mine.py@{python()}"
    program = write_program(tmp_path / "p.ops", *ELU)
    (tmp_path / "mine.py").write_text(source.format(False))
    assert_all_compared(replay(program, backend))
    (tmp_path / "mine.py").write_text(source.format(True))
    result, folder = report(program, tmp_path, backend)
    assert case_in(folder)["signature"] == "error:elu:mine"
    assert "fails as it should" in result.stdout


def test_most_of_what_a_compiler_is_given_can_be_judged(tmp_path):
    (tmp_path / "mine.py").write_text('takes = "function"\nbackend = lambda model, inputs: model\n')
    flags = f"--backends={tmp_path}/mine.py@{python()}", "--ops=elementwise", "--stats=stats.json"
    fuzz_ops(*flags, "-seed=1", "-runs=600", cwd=tmp_path)
    rows = json.loads((tmp_path / "stats.json").read_text())["operators"].values()
    undecidable = sum(
        row["not_comparable"] - row["reasons"].get("not supported", 0) for row in rows
    )
    assert 0 < undecidable < 0.08 * sum(row["comparisons"] for row in rows)


def test_inductors_triton_code_is_judged_with_no_gpu_and_a_bad_lowering_is_named(chain, tmp_path):
    backend = f"--backends=inductor_triton@{python_with('wheel')}"
    scalar = write_program(
        tmp_path / "scalar.ops",
        "x = input f64[] fill=constant(0.3) grad",
        "y = mul(x, x)",
        "backward y f64[] fill=constant(0.04)",
    )
    # With no C++ compiler, only Triton's code can have run.
    assert_all_compared(replay(chain, scalar, backend, env={"CXX": "/nowhere"}))
    (result,) = replay(chain, backend, env=in_python("inductor_lowers_relu_as_abs"))
    assert signatures(result) == ["output:relu:inductor_triton"]


def test_missing_cpp_compiler_is_no_finding(chain, tmp_path):
    env = {"CXX": "/no/compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    result = opdrift("replay", chain, f"--backends=compile@{python()}", env=env)
    assert result.returncode == 2
    assert "C++ compiler" in result.stderr


def test_bert_block_and_unsigned_bytes_go_through_onnx_runtime_and_iree(tmp_path):
    onnx = python_with("onnx")
    command = (
        f"--command='{onnx}' '{ROOT}/examples/run_with_iree.py' {{model}} {{inputs}} {{outputs}}"
    )
    backends = f"--backends=cpu,onnxruntime@{onnx},command@{onnx}"
    unsigned = write_program(tmp_path / "p.ops", "x = input u8[2] values=[1,200]", "y = add(x, x)")
    assert_results_compared(replay(SEEDS / "report_d.ops", unsigned, backends, command))


@pytest.mark.parametrize(
    ("fault", "side"),
    [("exporter_writes_relu_as_abs", "exporter"), ("runtime_runs_relu_as_abs", "runtime")],
)
def test_wrong_model_is_laid_on_the_exporter_or_the_runtime(fault, side, chain):
    (result,) = replay(chain, f"--backends=onnxruntime@{python_with('onnx')}", env=in_python(fault))
    assert signatures(result) == [f"output:relu:onnxruntime:{side}"]


def test_an_evaluator_that_is_wrong_in_another_way_does_not_blame_the_exporter(chain):
    planted = in_python("runtime_and_evaluator_are_wrong_apart")
    (result,) = replay(chain, f"--backends=onnxruntime@{python_with('onnx')}", env=planted)
    assert signatures(result) == ["output:relu:onnxruntime:runtime"]


def test_a_fault_that_the_evaluator_shares_with_iree_is_not_laid_on_the_exporter(tmp_path):
    onnx = python_with("onnx")
    command = f"'{onnx}' '{ROOT}/examples/run_with_iree.py' {{model}} {{inputs}} {{outputs}}"
    lines = "x = input f32[1,8] fill=ramp(1,1)", "y = avg_pool1d(x) kernel=[7] ceil_mode=true"
    program = write_program(tmp_path / "p.ops", *lines)
    (result,) = replay(program, f"--backends=command@{onnx}", f"--command={command}")
    assert signatures(result) == ["output:avg_pool1d:command:runtime"]


def test_runtime_gets_a_model_with_no_exporter_and_its_fault_is_named(chain, tmp_path):
    onnx = python_with("onnx")
    backend = f"--backends=onnxruntime_direct@{onnx}"
    assert_results_compared(replay(chain, SEEDS / "report_d.ops", backend))
    result, folder = report(chain, tmp_path, backend, env=in_python("runtime_runs_relu_as_abs"))
    case = case_in(folder)
    assert (case["signature"], case["nodes"]) == ("output:relu:onnxruntime_direct", 1)
    assert "fails as it should" in result.stdout
    assert "= Relu" in (folder / "repro.py").read_text()
    assert run(onnx, folder / "repro.py").returncode == 0


def test_iree_runs_sound_models_and_its_fault_has_a_script_of_its_own(chain, tmp_path):
    onnx = python_with("onnx")
    backend = f"--backends=iree_direct@{onnx}"
    unsigned = write_program(tmp_path / "a.ops", "x = input u8[2] values=[1,200]", "y = add(x, x)")
    half = write_program(tmp_path / "b.ops", "x = input f16[2] values=[1,-3]", "y = hardtanh(x)")
    cast = write_program(tmp_path / "d.ops", "x = input u8[1] values=[200]", "y = to(x) dtype=i8")
    assert_results_compared(replay(chain, SEEDS / "report_d.ops", unsigned, half, cast, backend))
    power = write_program(tmp_path / "c.ops", "x = input f32[] values=[-1]", "y = pow(x, x)")
    result, folder = report(power, tmp_path, backend, "--known=off")
    assert case_in(folder)["signature"] == "output:pow:iree_direct"
    assert "fails as it should" in result.stdout
    assert "import opdrift" not in (folder / "repro.py").read_text()


def test_a_half_term_that_cancels_is_not_rounded_by_our_translation(tmp_path):
    operands = "x = input f16[1] values=[-201]", "a = input f16[1] values=[14.1875]"
    calls = "addcmul(x, a, a)", "add(x, a) alpha=14.1875", "sub(x, a) alpha=-14.1875"
    for k, call in enumerate(calls):
        write_program(tmp_path / f"{k}.ops", *operands, f"y = {call}")
    assert_all_compared(replay(tmp_path, f"--backends=iree_direct@{python_with('onnx')}"))


def test_a_fault_beside_those_of_iree_is_reported(tmp_path):
    calls = {
        "pow": "pow(x, x)",
        "batch_norm": "batch_norm(x)",
        "sum": "sum(x) dim=[0]",
        "cumsum": "cumsum(x) dim=0",
        "avg_pool1d": "avg_pool1d(x) kernel=[2]",
        "asinh": "asinh(x)",
        "linalg_vector_norm": "linalg_vector_norm(x) dim=[0]",
    }
    for name, call in calls.items():
        x = "x = input f16[2,4] fill=uniform(1,3) seed=1"
        write_program(tmp_path / f"{name}.ops", x, f"y = {call}")
    # Half a pixel outside, which meets the entry's condition but not its cause.
    x, grid = "x = input f32[1,1,3,3] fill=ramp(1,1)", "g = input f32[1,1,1,2] values=[1.5,0]"
    write_program(tmp_path / "grid.ops", x, grid, "y = grid_sample(x, g) align_corners=true")
    double = "x = input f64[2] fill=constant(1)"
    write_program(tmp_path / "double.ops", double, "y = linalg_vector_norm(x) dim=[0]")
    tiny = "x = input f32[2] values=[1e-30,-1e-30]", "z = input f32[2] fill=constant(0)"
    write_program(tmp_path / "lt.ops", *tiny, "y = lt(x, z)")
    logits = "x = input f32[2,2] values=[1,2,4,3]", "target = input i64[2] values=[0,1]"
    whole = "w = input f32[2] values=[2,3]"
    write_program(tmp_path / "loss.ops", *logits, whole, "y = cross_entropy(x, target, w)")
    backend = f"--backends=iree_direct@{python_with('onnx')}"
    results = replay(tmp_path, backend, env=in_python("iree_spoils_results"))
    assert {r["verdict"] for r in results} == {"finding"}
    found = {f["signature"] for r in results for f in r["findings"] if not f["known_issue"]}
    outputs = {f"output:{name}:iree_direct" for name in [*calls, "grid_sample", "lt"]}
    assert found == {*outputs, "loss:cross_entropy:iree_direct"}


@pytest.mark.parametrize(
    ("op", "operands", "call"),
    [
        ("hardshrink", ["x = input f64[] values=[1e-40]"], "(x) lambd=0"),
        ("addcdiv", ["x = input f64[] values=[1]"], "(x, x, x) value=0"),
        (
            "grid_sample",
            ["x = input f32[1,1,2,600] fill=ramp(9,1)", "g = input f32[1,1,1,2] values=[0,1e5]"],
            "(x, g) padding_mode=border align_corners=true",
        ),
    ],
)
def test_a_fault_beside_those_of_onnx_runtime_is_reported(op, operands, call, tmp_path):
    program = write_program(tmp_path / "a.ops", *operands, f"y = {op}{call}")
    backend = f"--backends=onnxruntime_direct@{python_with('onnx')}"
    (result,) = replay(program, backend, env=in_python("runtime_spoils_results"))
    found = [f["signature"] for f in result["findings"] if not f["known_issue"]]
    assert found == [f"output:{op}:onnxruntime_direct"]


def test_calls_that_onnx_has_only_in_other_forms_are_translated(tmp_path):
    programs = [
        ("f32[2,5] fill=ramp(1,1)", "pad(x) pad=[-1,4] mode=reflect"),
        ("f32[2,5] fill=ramp(1,1)", "pad(x) pad=[2,-2] mode=replicate"),
        ("f16[3] values=[-2,0,1]", "celu(x) alpha=0.5"),
        ("i8[2,2] values=[100,-7,90,3]", "mm(x, x)"),
        ("i16[3] values=[5,-300,2]", "amin(x) dim=[0]"),
        ("i32[2] values=[5,-3]", "floor(x)"),
    ]
    for k, (x, call) in enumerate(programs):
        write_program(tmp_path / f"{k}.ops", f"x = input {x}", f"y = {call}")
    assert_all_compared(replay(tmp_path, f"--backends=onnxruntime_direct@{python_with('onnx')}"))


def test_two_nodes_may_follow_different_conventions(tmp_path):
    # ONNX Runtime ignores the scales only if no size changes.
    program = write_program(
        tmp_path / "a.ops",
        "x = input f32[2,66,6,2] fill=uniform(-2,2) seed=1",
        "a = upsample_nearest_exact2d(x) scale=[1.15,2.87]",
        "y = upsample_nearest2d(a) scale=[1.14,1.16]",
    )
    assert_all_compared(replay(program, f"--backends=onnxruntime_direct@{python_with('onnx')}"))


def test_translations_to_onnx_agree_with_the_reference_on_the_seeds():
    results = replay(SEEDS, f"--backends=onnxruntime_direct@{python_with('onnx')}")
    assert [r["file"] for r in results if any(not f["known_issue"] for f in r["findings"])] == []
    assert sum(result["verdict"] == "agrees" for result in results) > 100


def test_result_that_saturates_to_zero_is_no_false_alarm(tmp_path):
    lines = "x = input f32[8] fill=constant(-23)", "a = silu(x)", "y = logical_not(a)"
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ntakes = 'program'\n"
        "backend = lambda program, inputs: lambda x: [np.ones(8, bool)]\n"
    )
    backend = f"--backends={tmp_path}/mine.py@{python()}"
    (result,) = replay(write_program(tmp_path / "tiny.ops", *lines), backend)
    assert signatures(result) == []
    ordinary = write_program(tmp_path / "plain.ops", lines[0].replace("23", "2"), *lines[1:])
    assert signatures(replay(ordinary, backend)[0]) != []


@pytest.mark.parametrize(
    ("inside", "outside", "lines", "answer"),
    [
        ("1.2100002", "1.2101", ["y = eq(a) other=[{}]"], "True"),
        ("1.2100002", "1.2101", ["b = input f32[] values=[{}]", "y = ne(b, a)"], "False"),
        (
            "1.209998",
            "1.2101",
            ["b = input f32[33] fill=ramp({},1.2e-7)", "y = eq(a, b)"],
            "*[True] * 33",
        ),
        ("0.360797", "0.3609", ["b = add(a) other=[{}]", "y = tan(b)"], "1e12 * one"),
        (
            "1e8",
            "1",
            ["b = input f32[] values=[{}]", "c = fmod(a, b)", "d = abs(c)", "y = sign(d)"],
            "0 * one",
        ),
    ],
)
def test_one_point_within_a_bound_may_decide_the_result(inside, outside, lines, answer, tmp_path):
    last = lines[-1].removeprefix("y = ").partition("(")[0]
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ntakes = 'program'\none = np.float32(1)\n"
        "def backend(program, inputs):\n"
        f"    if program.nodes[-1].op != {last!r}: raise NotImplementedError\n"
        f"    return lambda *_: [np.array([{answer}])]\n"
    )
    for number, found in (inside, []), (outside, [f"output:{last}:mine"]):
        start = "x = input f32[1] values=[1.1]", "a = mul(x, x)"
        program = write_program(tmp_path / "a.ops", *start, *(s.format(number) for s in lines))
        (result,) = replay(program, f"--backends={tmp_path}/mine.py@{python()}")
        assert signatures(result) == found


def test_a_compiler_may_overflow_before_it_scales_a_quotient(tmp_path):
    operands = "x = input f64[] values=[1]", "z = input f64[] values=[1e-320]"
    program = write_program(tmp_path / "a.ops", *operands, "y = addcdiv(x, x, z) value=0")
    (result,) = replay(program, f"--backends=onnxruntime_direct@{python_with('onnx')}")
    assert result["verdict"] == "unchecked"


@pytest.mark.parametrize(
    ("dtype", "left", "is_fault"),
    [("f16", "mul(x, x)", False), ("f32", "mul(x, x)", True), ("f16", "flatten(x)", True)],
)
def test_only_a_rounded_half_result_may_differ_from_its_copy(dtype, left, is_fault, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ntakes = 'program'\n"
        "def backend(program, inputs):\n"
        "    if program.nodes[-1].op != 'gt': raise NotImplementedError\n"
        "    return lambda *_: [np.ones(8, bool)]\n"
    )
    x = f"x = input {dtype}[8] fill=uniform(1,2) seed=1"
    program = write_program(tmp_path / "a.ops", x, f"a = {left}", "b = flatten(a)", "y = gt(b, a)")
    (result,) = replay(program, f"--backends={tmp_path}/mine.py@{python()}")
    assert signatures(result) == ["output:gt:mine"] * is_fault


@pytest.mark.parametrize(("shift", "found"), [(0, []), (0.001, ["output:layer_norm:mine"])])
def test_mean_of_a_constant_row_may_round_but_not_drift(shift, found, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ntakes = 'program'\n"
        "def layer_norm(x):\n"
        f"    centred = x - (np.cumsum(x)[-1] / np.float32(x.size) + np.float32({shift}))\n"
        "    return [centred / np.sqrt((centred * centred).mean() + np.float32(1e-5))]\n"
        "backend = lambda program, inputs: layer_norm\n"
    )
    lines = "x = input f32[257] fill=constant(1.96)", "y = layer_norm(x) normalized_shape=[257]"
    backend = f"--backends={tmp_path}/mine.py@{python()}"
    assert signatures(replay(write_program(tmp_path / "p.ops", *lines), backend)[0]) == found


@pytest.mark.parametrize(("factor", "found"), [(1, []), (1.001, ["output:elu:mine"])])
def test_formula_with_a_large_alpha_may_cancel_but_not_drift(factor, found, tmp_path):
    lines = "x = input f32[999] fill=uniform(-1,0)", "y = elu(x) alpha=200"
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ntakes = 'program'\n"
        f"backend = lambda program, inputs: lambda x: [200 * {factor} * (np.exp(x) - 1)]\n"
    )
    backend = f"--backends={tmp_path}/mine.py@{python()}"
    assert signatures(replay(write_program(tmp_path / "p.ops", *lines), backend)[0]) == found


def test_compilers_abort_on_the_bert_block_reduces_to_one_node(tmp_path):
    onnx = python_with("onnx")
    command = f"--command='{onnx}' '{ROOT}/tests/tools/abort_on_batched_matmul.py' {{model}}"
    result, folder = report(SEEDS / "report_d.ops", tmp_path, f"--backends=command@{onnx}", command)
    case = case_in(folder)
    assert (case["signature"], case["nodes"]) == ("crash:matmul:command:runtime", 1)
    assert "Check failed: a batched product" in (folder / "issue.md").read_text()
    assert "torchvision" not in (folder / "issue.md").read_text()
    assert "fails as it should" in result.stdout
    assert b"MatMul" in (folder / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("script", "reason"), [("exit 77", "not supported"), ("true", "the command gave no outputs")]
)
def test_command_that_declines_or_only_compiles_is_counted(script, reason, chain):
    backend = f"--backends=command@{python_with('onnx')}"
    (result,) = replay(chain, backend, f"--command=sh -c '{script}' {{model}}")
    assert (result["verdict"], result["not_comparable"][reason]) == ("unchecked", 1)


def test_command_that_fails_on_everything_is_no_finding(chain, tmp_path):
    flags = f"--backends=command@{python_with('onnx')}", "--command=sh -c 'exit 1' {model}"
    result = opdrift("replay", chain, *flags)
    assert (result.returncode, "--command fails even on" in result.stderr) == (2, True)


def test_an_entry_for_a_later_node_hides_no_fault_of_an_earlier_one(tmp_path):
    entry = {"id": "a", "op": "neg", "kinds": ["output"], "cause": "Unrelated."}
    (tmp_path / "k.json").write_text(json.dumps({"format": 2, "issues": [entry]}))
    program = write_program(tmp_path / "p.ops", CHAIN[0], "e = elu(x)", "y = neg(e)")
    flags = f"--backends=torchscript@{python()}", f"--known={tmp_path}/k.json"
    result = opdrift("replay", program, *flags, env=in_python("optimised_elu_drifts"))
    assert tokens(result) == ["output:elu:torchscript"]


def test_another_backends_known_issue_keeps_no_fault_from_being_narrowed(tmp_path):
    entry = {"id": "a", "op": "neg", "kinds": ["output"], "cause": "Unrelated."}
    (tmp_path / "k.json").write_text(json.dumps({"format": 2, "issues": [entry]}))
    known_on_cpu = [
        "n = input f32[17] fill=constant(nan) grad",
        "z = elu(n)",
        "backward z f32[17] fill=constant(1)",
    ]
    program = write_program(tmp_path / "p.ops", CHAIN[0], "e = elu(x)", "y = neg(e)", *known_on_cpu)
    flags = f"--backends=cpu,torchscript@{python()}", f"--known={tmp_path}/k.json"
    result = opdrift("replay", program, *flags, env=in_python("optimised_elu_drifts"))
    assert tokens(result) == ["output:elu:torchscript"]


def test_bfloat16_result_is_not_sent_through_numpy(tmp_path):
    cast = write_program(tmp_path / "cast.ops", CHAIN[0], "y = to(x) dtype=bf16")
    (result,) = replay(cast, f"--backends=onnxruntime@{python_with('onnx')}")
    assert result["not_comparable"] == {"not supported": result["comparisons"]}


def test_jittor_trains_the_classifier_and_a_fault_is_named():
    backend = f"--backends=jittor@{python_with('jittor')}"
    assert_all_compared(replay(SEEDS / "report_e.ops", backend))
    (result,) = replay(SEEDS / "report_e.ops", backend, env=in_python("jittor_elu_drifts"))
    assert signatures(result) == ["output:elu:jittor"]


def test_jittor_report_claims_no_dtype_that_was_not_run_and_its_script_fails(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f32[1] values=[0] grad",
        "w = input f32[1] values=[1]",
        "y = prelu(x, w)",
        "backward y f32[1] values=[1]",
    )
    backend = f"--backends=jittor@{python_with('jittor')}"
    result = opdrift("report", program, backend, "--known=off", "--out", tmp_path / "out")
    assert "fails as it should" in result.stdout
    (issue,) = tmp_path.glob("out/*/issue.md")
    assert "The dtype" not in issue.read_text()


KNOWN = json.loads((ROOT / "oracles/known/python.json").read_text())["issues"]


@pytest.mark.parametrize("name", sorted({issue["backends"][0] for issue in KNOWN}))
def test_known_issues_still_reproduce_and_are_recognised(name, tmp_path, tmp_path_factory):
    issues = [issue for issue in KNOWN if issue["backends"][0] == name]
    for issue in issues:
        (tmp_path / f"{issue['id']}.ops").write_text("\n".join(issue["program"]))
    needs = "onnx" if name.startswith(("onnx", "iree")) else {"jittor": "jittor"}.get(name)
    # The programs here are the witnesses, and each would start a Python to be tried once more.
    listing = tmp_path_factory.mktemp("known") / "known.json"
    entries = [{key: each[key] for key in each.keys() - {"program", "isolate"}} for each in KNOWN]
    listing.write_text(json.dumps({"format": 2, "issues": entries}))
    backend = f"--backends={name}@{python_with(needs) if needs else python()}"
    results = replay(tmp_path, backend, "--known=off", f"--known={listing}")
    found = {r["file"]: {finding["known_issue"] for finding in r["findings"]} for r in results}
    assert found == {f"{tmp_path}/{issue['id']}.ops": {issue["id"]} for issue in issues}
