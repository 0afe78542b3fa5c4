import pytest
from support import case_in, fuzz_ops, opdrift, planted_faults, report, tokens


def test_faults_cover_every_kind():
    kinds = {signature.split(":")[0] for _, signature, _ in planted_faults()}
    assert kinds == {"crash", "hang", "error", "output", "loss", "gradient"}


@pytest.mark.parametrize(("fault", "signature", "cuda"), planted_faults())
def test_fault_is_found_replayed_and_reported(fault, signature, cuda, passes, tmp_path):
    limit = ["--hang-seconds=2"] if signature.startswith("hang") else []
    found = fuzz_ops(
        "--ops=core", "-seed=1", "-runs=150000", *limit, plant=fault, cuda=cuda, cwd=tmp_path
    )
    assert found.returncode != 0
    assert tokens(found) == [signature]

    (artifact,) = tmp_path.glob("crash-*")
    assert artifact.read_text() in found.stderr
    again = opdrift("replay", artifact, *limit, plant=fault, cuda=cuda)
    assert (again.returncode, tokens(again)) == (1, [signature])
    assert opdrift("replay", artifact, cuda=cuda).returncode == 0

    reported, folder = report(artifact, tmp_path / "out", *limit, plant=fault, cuda=cuda)
    case = case_in(folder)
    assert (reported.returncode, case["signature"], case["nodes"]) == (1, signature, 1)
    assert len((folder / "repro.py").read_text().splitlines()) <= 30
    if case["backend"] == "cpu":
        assert passes(folder / "repro.py")
        assert "fails as it should" in reported.stdout


def test_a_script_that_fails_or_dies_does_not_pass(passes, tmp_path):
    for source in "assert False", "import os; os.abort()":
        (tmp_path / "repro.py").write_text(source)
        assert not passes(tmp_path / "repro.py")
