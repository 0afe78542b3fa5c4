"""--baseline, known add, recheck, and the order of findings."""

import json
import shutil

import pytest
from campaign import Campaign, triaged
from support import BIN, ELU, PLANTED, ROOT, opdrift, replay, report, run, write_program

SUBTLE, REFUSAL = "elu_hundred_ulps", "linear_expanded_bias_refused"


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    out = tmp_path_factory.mktemp("triage") / "monday"
    with Campaign(out, "--ops=elu,addmm", plant=f"{SUBTLE},{REFUSAL}") as campaign:
        campaign.closing = campaign.finish(findings=2)[1]
    return campaign


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def statuses(campaign):
    return {
        f["signature"]: f["status"]
        for f in campaign.summary()["findings"]
        if f["status"] != "known"
    }


def test_wrong_values_come_first_and_the_terminal_says_what_to_do(monday):
    new = [f for f in monday.summary()["findings"] if not f["known"]]
    assert [f["signature"] for f in new] == ["output:elu:cpu", "error:addmm:cpu"]
    assert new[0]["severity"] == "wrong values on ordinary input"
    assert f"opdrift known add {monday.out}/findings/output-elu-cpu --to" in monday.closing
    assert "\x1b" not in monday.closing


def test_a_baselines_findings_are_listed_and_not_new_until_they_come_back(monday, tmp_path):
    before = contents(monday.out)
    with Campaign(
        tmp_path / "tue", "--ops=elu", f"--baseline={monday.out}", plant=SUBTLE
    ) as tuesday:
        status, _, log = tuesday.finish(programs=20000)
    assert (status, statuses(tuesday)) == (0, {"output:elu:cpu": "baseline"})
    assert "fixed since the baseline: error:addmm:cpu" in log
    assert contents(monday.out) == before

    both = f"{SUBTLE},{REFUSAL}"
    with Campaign(
        tmp_path / "wed", "--ops=addmm", f"--baseline={tuesday.out}", plant=both
    ) as wednesday:
        status, _, _ = wednesday.finish(findings=1)
    assert (status, statuses(wednesday)) == (
        1,
        {"error:addmm:cpu": "new", "output:elu:cpu": "baseline"},
    )


def test_the_nightly_job_of_the_manual_fails_only_on_the_first_night(tmp_path):
    script = (ROOT / "docs/triage.md").read_text().split("```sh\n")[1].split("```")[0]
    script = script.replace("--time 3600", "--time 3 --jobs 1 --seed 1 --ops=elu")
    # Only opdrift gets the planted fault.
    prefix = f'opdrift() {{ LD_PRELOAD={PLANTED} OPDRIFT_PLANT={SUBTLE} {BIN}/opdrift "$@"; }}\n'
    nights = [run("bash", "-c", prefix + script, cwd=tmp_path).returncode for _ in range(2)]
    assert nights == [1, 0]
    assert "fails      output:elu:cpu" in (tmp_path / "recheck.txt").read_text()
    assert len(list(tmp_path.glob("archive/*/last-night/summary.json"))) == 1


def test_recheck_tells_failing_from_fixed_from_unchecked(monday, tmp_path):
    def recheck(folder, *arguments, **options):
        result = opdrift("recheck", folder, "--json", *arguments, **options)
        rows = [row for row in json.loads(result.stdout) if not row["known"]]
        return result.returncode, {row["dir"].split("-")[1]: row["status"] for row in rows}

    assert recheck(monday.out, plant=SUBTLE) == (1, {"elu": "fails", "addmm": "fixed"})
    assert recheck(monday.out) == (0, {"elu": "fixed", "addmm": "fixed"})
    assert recheck(monday.out, "--backends=cuda") == (
        3,
        {"elu": "unchecked", "addmm": "unchecked"},
    )
    copy = shutil.copytree(monday.out, tmp_path / "copy")
    shutil.rmtree(copy / "findings/output-elu-cpu")
    assert recheck(copy) == (3, {"elu": "unchecked", "addmm": "fixed"})


def test_accepted_findings_are_quiet_in_a_campaign(monday, tmp_path):
    known, both = tmp_path / "new folder/known.json", f"{SUBTLE},{REFUSAL}"
    folders = [monday.out / "findings" / name for name in ("output-elu-cpu", "error-addmm-cpu")]
    assert opdrift("known", "add", *folders, "--to", known).returncode == 0
    written = known.read_text()
    assert "already covers" in opdrift("known", "add", folders[0], "--to", known).stdout
    assert known.read_text() == written
    with Campaign(tmp_path / "out", "--ops=elu,addmm", f"--known={known}", plant=both) as campaign:
        status, _, _ = campaign.finish(programs=30000)
    assert (status, campaign.new()) == (0, [])
    assert {"output-elu-cpu", "error-addmm-cpu"} <= set(campaign.summary()["known_issues"])
    assert opdrift("recheck", monday.out, f"--known={known}", plant=both).returncode == 0


def test_an_entry_does_not_hide_another_fault_of_its_operator(monday, tmp_path):
    known = tmp_path / "known.json"
    opdrift("known", "add", monday.out / "findings/output-elu-cpu", "--to", known)
    with Campaign(
        tmp_path / "out",
        "--ops=elu",
        f"--known={known}",
        plant=f"{SUBTLE},elu_in_place_sliced_half",
    ) as campaign:
        assert campaign.finish(findings=1)[0] == 1
    assert campaign.new() == ["output:elu:cpu"]


@pytest.mark.parametrize(
    ("lines", "call", "when"),
    [
        (
            ["x = input f16[] values=[2.1]", "z = input f16[2] fill=constant(-0.0012245)"],
            "div_floor(x, z)",
            "dtype in ['f16'] and",
        ),
        (
            ["x = input f32[1,1] fill=constant(1)"],
            "aten._native_batch_norm_legit.no_stats(input=x) training=false momentum=1 eps=1",
            "not args.training and overload == 'no_stats'",
        ),
        (
            ["x = input f32[1,1,2] fill=ramp(1,1) grad"],
            "upsample_nearest1d(x) scale=[1.01]\nbackward y f32[1,1,2] fill=constant(1)",
            "backward and changed('scale')",
        ),
    ],
)
def test_an_entry_keeps_out_of_calls_that_were_not_tried(tmp_path, lines, call, when):
    program, known = tmp_path / "a.ops", tmp_path / "known.json"
    program.write_text("\n".join(["opdrift 2", *lines, f"y = {call}", "end\n"]))
    _, folder = report(program, tmp_path, "--known=off")
    assert opdrift("known", "add", folder, "--to", known).returncode == 0
    assert when in json.loads(known.read_text())["issues"][0]["when"]
    assert replay(program, "--known=off", f"--known={known}")[0]["verdict"] == "known"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_users_file_keeps_its_comments_and_entries(tmp_path, newline):
    program = write_program(tmp_path / "a.ops", *ELU)
    _, folder = report(program, tmp_path, plant=SUBTLE)
    known = tmp_path / "known.json"
    mine = '{"id": "output-elu-cpu", "op": "relu", "kinds": ["output"], "cause": "Mine."}'
    text = newline.join(
        ["// See [the wiki].", '{"format": 2, "issues": [', f"{mine} /* why */ ]}}"]
    )
    known.write_bytes(b"\xef\xbb\xbf" + text.encode())
    assert "Added output-elu-cpu-2" in opdrift("known", "add", folder, "--to", known).stdout
    assert all(part in known.read_text() for part in ("// See [the wiki].", mine, "/* why */"))
    assert replay(program, f"--known={known}", plant=SUBTLE)[0]["verdict"] == "known"


def test_bad_usage_changes_nothing(monday, tmp_path):
    broken = tmp_path / "broken.json"
    broken.write_text('{"format": 2, "issues": [')
    finding = monday.out / "findings/output-elu-cpu"
    for arguments, words in [
        (["known", "add", finding, "--to", broken], "not JSON"),
        (["known", "add", monday.out, "--to", broken], "not a finding's folder"),
        (["known", "remove", finding, "--to", broken], "add"),
        (["recheck", tmp_path], "not a campaign's folder"),
        (
            ["fuzz", "--baseline", tmp_path / "none", "--out", tmp_path / "out"],
            "there is no folder",
        ),
        (["fuzz", "--baseline", monday.out, "--out", monday.out], "the same folder"),
    ]:
        result = opdrift(*arguments)
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["broken.json"]
    assert broken.read_text() == '{"format": 2, "issues": ['


def test_one_error_in_two_operators_is_one_report_and_one_entry_for_each(tmp_path):
    out, known = tmp_path / "out", tmp_path / "known.json"
    operands = [
        "b = input f32[2] fill=constant(1) layout=expanded(0)",
        "x = input f32[1,2] fill=constant(1)",
        "w = input f32[2,2] fill=constant(1)",
    ]
    calls = "y = addmm(b, x, w)", "y = aten.linear(input=x, weight=w, bias=b)"
    triaged(tmp_path, [[*operands, call] for call in calls], plant=REFUSAL)
    (folder,) = out.glob("findings/error-*")
    assert opdrift("known", "add", folder, "--to", known).returncode == 0
    assert {"addmm", "linear"} <= {entry["op"] for entry in json.loads(known.read_text())["issues"]}
