"""opdrift replay, show, ops and doctor."""

import json
import runpy
from pathlib import Path

import pytest
from support import BIN, ELU, ROOT, SEEDS, doctor_says, opdrift, replay, tokens, write_program

HAS_AVX512 = "avx512f" in Path("/proc/cpuinfo").read_text()
KNOWN = json.loads((ROOT / "oracles/known/cpu.json").read_text())["issues"]


def test_every_seed_agrees_in_full():
    results = replay(SEEDS)
    assert len(results) == len(list(SEEDS.iterdir()))
    assert {(r["verdict"], len(r["not_comparable"])) for r in results} == {("agrees", 0)}


def test_bad_file_exits_2_and_the_others_still_run(tmp_path):
    bad = write_program(tmp_path / "bad.ops", ELU[0], "y = elu(x) alhpa=2")
    result = opdrift("replay", bad, tmp_path / "missing", SEEDS / "elu.ops")
    assert result.returncode == 2
    assert "bad.ops: line 3: elu has no attribute 'alhpa'; did you mean 'alpha'?" in result.stderr
    assert "missing: cannot be read" in result.stderr
    assert "comparisons agree" in result.stdout


@pytest.mark.parametrize(("name", "text"), [("empty.ops", ""), ("repro.py", "import torch")])
def test_text_file_is_not_taken_for_raw_bytes(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert opdrift("replay", tmp_path / name).returncode == 2


def test_endless_file_is_refused():
    result = opdrift("show", "/dev/zero")
    assert result.returncode == 2
    assert "too large" in result.stderr


def test_show_turns_raw_bytes_into_a_program_that_replays(tmp_path):
    (tmp_path / "raw").write_bytes(bytes(range(256)))
    shown = opdrift("show", tmp_path / "raw").stdout
    artifact = (tmp_path / "raw").rename(tmp_path / "crash-1")
    assert replay("-", input=shown)[0]["program"] == replay(artifact)[0]["program"] == shown


def test_ops_lists_the_families():
    families = {op["family"] for op in json.loads(opdrift("ops", "--json").stdout)}
    assert families >= {"pool", "activation", "upsample", "linear", "softmax", "loss"}


def test_doctor_says_what_is_missing():
    result = opdrift("doctor")
    assert result.returncode == 0
    assert "cpu           works" in result.stdout
    assert "cuda          not usable" in result.stdout


@pytest.mark.parametrize("command", ["fuzz", "reduce", "report", "replay", "show", "ops", "doctor"])
def test_help_has_an_example(command):
    result = opdrift(command, "--help")
    assert result.returncode == 0
    assert f"Example: opdrift {command}" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["repaly"], "'replay'"),
        (["ops", "--jsno"], "'--json'"),
        (["replay"], "FILE"),
        (["fuzz", "--time=nan"], "seconds"),
        (["fuzz", "--out", ""], "empty"),
        (["fuzz", "--jobs=0"], "--jobs"),
        (["fuzz", "--time=soon"], "--time"),
        ([], "replay"),
    ],
)
def test_bad_usage_exits_2(arguments, advice):
    result = opdrift(*arguments)
    assert result.returncode == 2
    assert advice in result.stderr


def test_tolerance_reports_rounding_that_the_bounds_allow():
    result = opdrift("replay", SEEDS / "log_softmax.ops", "--tolerance=0.001")
    assert (result.returncode, tokens(result)) == (1, ["output:log_softmax:cpu:tolerance"])


@pytest.mark.parametrize("op", ["dropout", "gumbel_softmax", "rrelu_with_noise"])
def test_tolerance_does_not_compare_random_draws(op):
    assert opdrift("replay", SEEDS / f"{op}.ops", "--tolerance=0.001").returncode == 0


@pytest.mark.parametrize("issue", KNOWN, ids=lambda issue: issue["id"])
def test_known_issue_still_reproduces_and_is_recognised(issue):
    release = [int(part) for part in doctor_says(r"^LibTorch +([0-9.]+)").split(".")]
    last = [int(part) for part in issue.get("last_release", "999").split(".")]
    if release[: len(last)] > last:
        pytest.skip("fixed in this release")
    program = "\n".join(issue["program"])
    limit = ["--hang-seconds=1"] if "hang" in issue["kinds"] else []
    listed, reported = (
        replay("-", *more, *limit, input=program)[0] for more in ([], ["--known=off"])
    )
    # Which of oneDNN's kernels runs depends on the processor, so these are tried at each level.
    for level in "AVX512_CORE", "AVX512_CORE_BF16", "ALL":
        if reported["verdict"] != "finding" and "AVX512" in issue.get("kernels", []) and HAS_AVX512:
            env = {"ATEN_CPU_CAPABILITY": "avx512", "ONEDNN_MAX_CPU_ISA": level}
            (listed,) = replay("-", input=program, env=env)
            (reported,) = replay("-", "--known=off", input=program, env=env)
    if reported["verdict"] != "finding" and "kernels" in issue:
        assert listed["verdict"] == reported["verdict"]
        pytest.skip("this processor has other kernels")
    assert reported["verdict"] == "finding", "fixed in this LibTorch: give the entry a last_release"
    operators = [issue["op"]] if isinstance(issue["op"], str) else issue["op"]
    assert {finding["op"] for finding in reported["findings"]} <= set(operators)
    assert listed["verdict"] == "known"
    if "kernels" not in issue:
        assert issue["id"] in listed["skipped"] + "".join(
            f["known_issue"] for f in listed["findings"]
        )


def test_known_file_adds_to_the_list(tmp_path):
    entry = {"id": "mine", "op": "elu", "kinds": ["output"], "cause": "Planted."}
    known = tmp_path / "known.json"
    program = write_program(tmp_path / "p.ops", *ELU)
    for alpha, status in ((0.5, 0), (2, 1)):
        entry["when"] = {"attributes": {"alpha": alpha}}
        known.write_text(json.dumps({"format": 1, "issues": [entry]}))
        assert (
            opdrift("replay", program, f"--known={known}", plant="elu_hundred_ulps").returncode
            == status
        )


def test_manual_lists_every_operator():
    table = runpy.run_path(ROOT / "scripts/operator_table.py")["table_of"](str(BIN))
    assert table in (ROOT / "docs/operators.md").read_text(), "run scripts/operator_table.py"
