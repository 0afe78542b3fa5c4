"""The generic tier: its oracles fire, its scripts work, and it is quiet on what is right."""

import json

import pytest
from support import (
    ROOT,
    case_in,
    compile_cpp,
    fuzz_ops,
    opdrift,
    planted_faults,
    python,
    replay,
    report,
    run,
    tokens,
    write_program,
)

KNOWN = json.loads((ROOT / "oracles/known/generic.json").read_text())["issues"]


@pytest.mark.parametrize(("fault", "signature", "cuda"), planted_faults("list-generic"))
def test_fault_is_found_and_its_script_shows_it(fault, signature, cuda, passes, tmp_path):
    only = "--ops=aten." + signature.split(":")[1]
    backends = "--backends=" + ("cuda" if cuda else "cpu")
    found = fuzz_ops(only, backends, "-seed=1", "-runs=20000", plant=fault, cuda=cuda, cwd=tmp_path)
    assert tokens(found) == [signature]
    (artifact,) = tmp_path.glob("crash-*")
    assert opdrift("replay", artifact, only, backends, cuda=cuda).returncode == 0
    # A crash's script is run five times over, and test_planted.py has such scripts.
    if cuda or signature.startswith("crash:heaviside"):
        return
    reported, folder = report(artifact, tmp_path / "out", only, plant=fault)
    assert case_in(folder)["signature"] == signature
    assert "fails as it should" in reported.stdout
    assert passes(folder / "repro.py")


def test_the_script_of_a_kernel_that_only_cuda_has_keeps_its_witness_there(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f32[2] values=[1,2]",
        "mask = input u8[2] values=[1,1]",
        "y = aten._masked_scale(self=x, mask=mask) scale=2",
    )
    planted = {"plant": "cuda_only_in_float32", "cuda": True}
    reported, folder = report(program, tmp_path, "--backends=cuda", **planted)
    assert "differs from cpu" not in reported.stdout
    (witness,) = (
        line
        for line in (folder / "repro.py").read_text().splitlines()
        if line.startswith("wanted = ")
    )
    assert ".double()" in witness
    assert ".cpu()" not in witness


def test_the_cpp_script_fails_only_with_the_fault(tmp_path):
    lines = "x = input f32[2] values=[1,2]", "y = aten.i0(self=x)"
    _, folder = report(write_program(tmp_path / "p.ops", *lines), tmp_path, plant="i0_in_float32")
    program = compile_cpp(folder / "repro.cpp")
    assert "expected" in run(program, plant="i0_in_float32").stderr
    assert run(program).returncode == 0


def test_a_sum_that_stalls_shows_only_on_a_tiled_operand(tmp_path):
    x = "x = input f32[1] values=[0.7]"
    short = write_program(tmp_path / "a.ops", x, "y = aten.nansum(self=x)")
    long = write_program(tmp_path / "b.ops", x, "y = aten.nansum(self=tiled(x))")
    assert replay(long)[0]["verdict"] == "agrees"
    verdicts = [each["verdict"] for each in replay(short, long, plant="nansum_stalls")]
    assert verdicts == ["agrees", "finding"]


def test_a_batch_that_mixes_its_samples_is_found(tmp_path):
    lines = "x = input f32[2] values=[1,2]", "y = aten.special_i1e(self=x) check=vmap"
    program = write_program(tmp_path / "p.ops", *lines)
    reported, folder = report(program, tmp_path, plant="batches_mix")
    assert case_in(folder)["signature"] == "output:special_i1e:cpu:vmap"
    assert "fails as it should" in reported.stdout
    assert run(python(), folder / "repro.py").returncode == 0


def test_a_fault_in_forward_mode_is_found_by_the_name_of_our_own_operator(tmp_path):
    found = fuzz_ops("--ops=glu", "-seed=1", "-runs=20000", plant="glu_tangent", cwd=tmp_path)
    assert tokens(found) == ["tangent:glu:cpu"]


X = "x = input f64[3] values=[1,1,1] grad"


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([X, "y = aten.median(self=x) check=forward"], "not differentiable"),
        ([X, "y = aten.amax(self=x) check=reverse"], "not differentiable"),
        ([X, "y = aten.histc(self=x) check=reverse"], "convention"),
        ([X, "y = aten.linalg_inv(A=x)"], "refused its arguments"),
        ([X, "y = aten.repeat(self=x) repeats=[4000000000]"], "too much memory"),
        (
            ["x = input f32[9000] fill=constant(1)", "y = aten.unbind_copy.int(self=x)"],
            "too much memory",
        ),
        ([X, "v = aten.alias(self=x)", "y = aten.neg(self=v) via=inplace"], "needs a compiler"),
    ],
)
def test_what_cannot_be_judged_is_not_passed(lines, reason, tmp_path):
    (result,) = replay(write_program(tmp_path / "p.ops", *lines))
    assert result["verdict"] == "unchecked"
    assert reason in "".join(result["not_comparable"])


@pytest.mark.parametrize(
    "call",
    [
        "aten.sort(self=x) dim=0",
        "aten.topk(self=x) k=2 sorted=false via=out layout=sliced(1,2,0)",
        "aten.linalg_eigh(self=hermitian(x))",
        "aten.linalg_svd(A=conj(complex(x, x)))",
        "aten.rand_like(self=x)",
        "aten.empty_like(self=x)",
        'aten.einsum(tensors=[x, x]) equation="ij,jk->ik"',
        "aten.hann_window(dtype=x) window_length=5",
    ],
)
def test_any_right_result_agrees(call, tmp_path):
    x = "x = input f32[3,3] values=[1,1,0,1,1,0,0,0,1] layout=permuted(1,0)"
    assert replay(write_program(tmp_path / "p.ops", x, "y = " + call))[0]["verdict"] == "agrees"


@pytest.mark.parametrize("backend", ["cpu", "torch", "torchscript"])
def test_every_known_issue_still_reproduces_and_is_recognised(backend, tmp_path):
    for issue in KNOWN:
        # The tests keep to AVX2, and to the newest release.
        if issue["backends"][0] == backend and not {"kernels", "last_release"} & set(issue):
            (tmp_path / f"{issue['id']}.ops").write_text("\n".join(issue["program"]))
    run_on = f"--backends={backend}" + ("" if backend == "cpu" else f"@{python()}")
    for listed, reported in zip(replay(tmp_path, run_on), replay(tmp_path, run_on, "--known=off")):
        name = listed["file"].rsplit("/", 1)[1].removesuffix(".ops")

        assert reported["verdict"] == "finding", name
        assert [finding["known_issue"] for finding in listed["findings"]] == [name]


def test_the_page_of_bugs_lists_every_known_issue():
    page = (ROOT / "docs/generic-bugs.md").read_text()
    assert [issue["id"] for issue in KNOWN if issue["cause"] not in page] == []


def test_the_stock_library_is_quiet(tmp_path):
    result = fuzz_ops("--ops=aten", "-seed=1", "-runs=10000", cwd=tmp_path)
    assert (result.returncode, tokens(result)) == (0, [])


def test_a_value_that_rounds_onto_a_scalar_edge_is_no_finding(tmp_path):
    lines = "x = input f16[] fill=constant(-4e-04)", "y = aten.histc(self=x) bins=7 min=-2 max=5"
    assert replay(write_program(tmp_path / "p.ops", *lines))[0]["findings"] == []


def test_a_derivative_that_is_lost_in_rounding_is_not_comparable(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "b = input f64[20,1] fill=constant(1)",
        "a = input f64[20,20] fill=uniform(-1,1) seed=10 grad",
        "y = aten.cholesky_solve(self=b, input2=tril(a)) check=forward",
    )
    assert replay(program)[0]["not_comparable"] == {"its derivative is ill-conditioned here": 1}


@pytest.mark.parametrize(("operand", "verdict"), [("a", "unchecked"), ("tril(a)", "agrees")])
def test_a_derivative_is_judged_only_inside_its_operators_domain(operand, verdict, tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "a = input f64[3,3] values=[2,0,0,1,3,0,0.5,1,2] grad",
        f"y = aten.cholesky_inverse(self={operand}) check=reverse",
    )
    assert replay(program)[0]["verdict"] == verdict


def test_a_generic_call_that_loses_the_device_spoils_no_later_program(tmp_path):
    image = "x = input f32[1,2,2,2] fill=constant(1) layout=channels_last"
    call = "w = input f32[2] values=[1,2]", "y = aten.prelu(self=x, weight=w)"
    first = write_program(tmp_path / "a.ops", image, *call)
    later = write_program(tmp_path / "b.ops", image, "y = relu(x)")
    results = replay(first, later, plant="cuda_prelu_illegal_access", cuda=True)
    assert [each["verdict"] for each in results] == ["finding", "agrees"]


def test_dtypes_that_a_generic_operator_lacks(tmp_path):
    alone = fuzz_ops("--ops=linalg_det", "--dtypes=bf16", "-runs=100", cwd=tmp_path)
    assert (alone.returncode, "takes a dtype of --dtypes" in alone.stderr) == (2, True)
    assert fuzz_ops("--ops=elu", "--dtypes=bf16", "-runs=100", cwd=tmp_path).returncode == 0


def test_reach_says_what_is_compared_and_why_the_rest_is_not():
    assert "is not drawn: a program has no quantized" in opdrift("reach", "--ops=int_repr").stderr
    assert "only for CUDA" in opdrift("reach", "--ops=batch_norm_stats").stderr
    rows = json.loads(opdrift("reach", "--json", "--ops=linalg,fft", "--programs=20").stdout)
    assert [row["name"] for row in rows if not row["reached"] and not row["why_not"]] == []
    assert sum(row["reached"] for row in rows) >= 0.95 * len(rows) > 60


def test_reach_credits_a_backward_operator_to_the_call_that_runs_it():
    rows = json.loads(opdrift("reach", "--json", "--programs=4").stdout)
    (row,) = (each for each in rows if each["name"] == "max_pool2d_with_indices_backward")
    assert row["reached"]
    assert "max_pool" in row["through"]
    # No program can call it, as it returns nothing.
    assert [each["through"] for each in rows if each["name"] == "_cummax_helper"] == ["cummax"]


def test_an_audit_finds_an_entry_that_hides_too_much(tmp_path):
    entry = {"id": "wide", "op": "i0", "kinds": ["output"], "cause": "Nobody knows."}
    (tmp_path / "k.json").write_text(json.dumps({"format": 2, "issues": [entry]}))
    arguments = "audit", "--ops=i0", "--programs=40"
    assert opdrift(*arguments).returncode == 0
    assert opdrift(*arguments, f"--known={tmp_path}/k.json").returncode == 1


@pytest.mark.parametrize(
    ("call", "values", "status"),
    [
        ("linalg_pinv.atol_rtol_float(self=x) rtol=0.5", "1,0,0,0.4", "known"),
        ("linalg_pinv.atol_rtol_float(self=x) rtol=0.5", "1,0,0,0.6", "agrees"),
        ("cosine_similarity(x1=x, x2=z) eps=2", "1,0.5,0.25,1", "known"),
        ("cosine_similarity(x1=x, x2=z) eps=1", "1,0.5,0.25,1", "agrees"),
    ],
)
def test_a_predicate_holds_only_where_its_fault_shows(call, values, status, tmp_path):
    lines = f"x = input f64[2,2] values=[{values}] grad", "z = input f64[2,2] values=[3,1,2,5]"
    program = write_program(tmp_path / "p.ops", *lines, f"y = aten.{call} check=reverse")
    assert replay(program)[0]["verdict"] == status


def test_the_audit_tells_a_hidden_fault_from_one_that_was_there():
    ops = "--ops=linalg_pinv,pinverse,cosine_similarity,_compute_linear_combination"
    audit = opdrift("audit", "--json", ops, "--programs=100")
    assert audit.returncode == 0
    (row,) = (each for each in json.loads(audit.stdout) if each["op"].startswith("_compute"))
    assert row["faulty"] > 0.05 * row["reported"]


@pytest.mark.parametrize(
    "call",
    [
        "quantize_per_tensor(self=x) scale=0.1 zero_point=3 dtype=quint8",
        "_to_copy(self=float8_e4m3fn(x)) dtype=float8_e5m2",
        "flip(self=uint16(i)) dims=[0]",
        "_nested_from_padded(padded=x, cpu_nested_shape_example=i)",
    ],
)
def test_a_result_that_no_input_could_be_is_compared(call, tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f32[2,3] fill=uniform(-1,1) seed=1 layout=permuted(1,0)",
        "i = input i64[2,1] values=[3,1]",
        f"y = aten.{call}",
    )
    for backend in "cpu", f"torch@{python()}":
        assert replay(program, f"--backends={backend}")[0]["verdict"] == "agrees"


def test_eager_python_holds_a_kernel_against_its_decomposition(tmp_path):
    lines = "x = input f32[3] values=[1,2,3]", "y = aten.special_entr(self=x) check=decomposition"
    program = write_program(tmp_path / "p.ops", *lines)
    backend = f"--backends=torch@{python()}"
    assert replay(program, backend)[0]["verdict"] == "agrees"
    assert replay(program)[0]["verdict"] == "unchecked"
    reported, folder = report(program, tmp_path, backend, plant="entr_drifts")
    assert case_in(folder)["signature"] == "output:special_entr:torch:decomposition"
    assert "fails as it should" in reported.stdout
    assert run(python(), folder / "repro.py").returncode == 0


FORGETS_WRITES = """
def backend(graph_module, example_inputs):
    return lambda *inputs: graph_module(*(x.clone() for x in inputs))
"""


def test_a_compiler_must_let_a_write_through_a_view_reach_its_base(tmp_path):
    lines = [
        "x = input f32[4] values=[1,2,3,4]",
        "v = aten.unfold(self=x) dimension=0 size=1 step=3",
        "y = aten.mul.Scalar(self=v) other=2 via=inplace",
    ]
    program = write_program(tmp_path / "p.ops", *lines)
    file = tmp_path / "mine.py"
    file.write_text(FORGETS_WRITES)
    reported, folder = report(program, tmp_path, f"--backends={file}@{python()}")
    assert case_in(folder)["signature"] == "output:mul:mine"
    assert "fails as it should" in reported.stdout
    assert "the final state of " in (folder / "issue.md").read_text()
    file.write_text("backend = 'eager'\n")
    assert run(python(), folder / "repro.py").returncode == 0
    assert replay(program, f"--backends={file}@{python()}")[0]["verdict"] == "agrees"
