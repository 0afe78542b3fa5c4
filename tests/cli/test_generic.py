"""The generic tier: its oracles fire, its scripts work, and it is quiet on what is right."""

import json

import pytest
from support import (
    ROOT,
    case_in,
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
def test_fault_is_found_and_its_script_shows_it(fault, signature, cuda, tmp_path):
    only = "--ops=aten." + signature.split(":")[1]
    found = fuzz_ops(only, "-seed=1", "-runs=20000", plant=fault, cuda=cuda, cwd=tmp_path)
    assert tokens(found) == [signature]
    (artifact,) = tmp_path.glob("crash-*")
    assert opdrift("replay", artifact, cuda=cuda).returncode == 0
    # A crash's script is run five times over, and test_planted.py has such scripts.
    if cuda or signature.startswith("crash:heaviside"):
        return
    reported, folder = report(artifact, tmp_path / "out", plant=fault)
    assert case_in(folder)["signature"] == signature
    assert "fails as it should" in reported.stdout
    assert run(python(), folder / "repro.py").returncode == 0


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


def test_every_known_issue_still_reproduces_and_is_recognised(tmp_path):
    for issue in KNOWN:
        (tmp_path / f"{issue['id']}.ops").write_text("\n".join(issue["program"]))
    for listed, reported in zip(replay(tmp_path), replay(tmp_path, "--known=off")):
        name = listed["file"].rsplit("/", 1)[1].removesuffix(".ops")
        assert reported["verdict"] == "finding", name
        assert [finding["known_issue"] for finding in listed["findings"]] == [name]


def test_the_page_of_bugs_lists_every_known_issue():
    page = (ROOT / "docs/generic-bugs.md").read_text()
    assert [issue["id"] for issue in KNOWN if issue["cause"] not in page] == []


def test_the_stock_library_is_quiet(tmp_path):
    result = fuzz_ops("--ops=aten", "-seed=1", "-runs=10000", cwd=tmp_path)
    assert (result.returncode, tokens(result)) == (0, [])


def test_reach_says_what_is_compared_and_why_the_rest_is_not():
    assert "is not drawn: quantized" in opdrift("reach", "--ops=quantize_per_tensor").stderr
    rows = json.loads(opdrift("reach", "--json", "--ops=linalg,fft", "--programs=20").stdout)
    assert [row["name"] for row in rows if not row["reached"] and not row["why_not"]] == []
    assert sum(row["reached"] for row in rows) >= 0.95 * len(rows) > 60


def test_an_audit_finds_an_entry_that_hides_too_much(tmp_path):
    entry = {"id": "wide", "op": "i0", "kinds": ["output"], "cause": "Nobody knows."}
    (tmp_path / "k.json").write_text(json.dumps({"format": 2, "issues": [entry]}))
    arguments = "audit", "--ops=i0", "--programs=40"
    assert opdrift(*arguments).returncode == 0
    assert opdrift(*arguments, f"--known={tmp_path}/k.json").returncode == 1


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
    file.write_text("backend = 'eager'\n")
    assert run(python(), folder / "repro.py").returncode == 0
    assert replay(program, f"--backends={file}@{python()}")[0]["verdict"] == "agrees"
