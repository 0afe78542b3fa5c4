"""opdrift fuzz: what it reports."""

import json
import os
import pty
import shutil

import pytest
from campaign import Campaign, processes_of, triaged
from support import ELU, ROOT, case_in, opdrift, planted_faults, replay, report, write_program

FIVE = [
    "avg_pool_ceil_uncounted_padding",
    "prelu_gradient_many_channels",
    "mse_long_sum",
    "max_pool_gradient_dilated_ceil_crashes",
    "linear_expanded_bias_refused",
]
TWO_IN_ELU = "elu_hundred_ulps,elu_float64_tail"
IN_ELU = {
    "float32": ELU,
    "float64": ["x = input f64[5] fill=constant(1)", "y = elu(x)"],
    "vmap": ["x = input f64[5] fill=constant(1)", "y = aten.elu(self=x) check=vmap"],
    "tangent": [
        "x = input f64[21] fill=wide(-4,4) seed=72348 grad",
        "y = aten.elu(self=x) check=forward",
    ],
}


def test_five_faults_give_five_reports(tmp_path):
    with Campaign(tmp_path, "--ops=core", plant=",".join(FIVE)) as campaign:
        status, table, log = campaign.finish(findings=5, programs=10000)
    assert status == 1
    assert campaign.new() == sorted(
        signature for name, signature, _ in planted_faults() if name in FIVE
    )
    assert "5 new findings" in table
    assert f"Open {tmp_path}/report.html" in table
    assert "\r" not in log
    assert processes_of(tmp_path) == {}
    findings = campaign.summary()["findings"]
    assert [f["known"] for f in findings] == sorted(f["known"] for f in findings)
    files = {"program.ops", "original.ops", "repro.py", "repro.cpp", "issue.md", "finding.json"}
    for finding in findings:
        assert finding["signature"].startswith("{kind}:{op}:{backend}".format(**finding))
        assert files <= set(os.listdir(tmp_path / finding["dir"]))


def test_quiet_campaign_ends_by_itself_with_status_0(tmp_path):
    result = opdrift("fuzz", "--time", "2", "--ops=relu", "--out", tmp_path)
    assert result.returncode == 0
    assert "No new finding" in result.stdout


def test_triggers_that_exclude_each_other_give_two_reports(tmp_path):
    wanted = [["output:elu:cpu", f"output:elu:cpu:{dtype}"] for dtype in ("float32", "float64")]
    with Campaign(tmp_path, "--ops=elu", plant=TWO_IN_ELU) as campaign:
        # A cross-check may stand for a fault until a plain call has met it.
        campaign.wait_for(lambda: any(second in campaign.new() for _, second in wanted))
        campaign.finish(programs=3000)
    assert campaign.new() in wanted


@pytest.mark.parametrize(
    "order",
    [
        ("float32", "vmap", "float64"),
        ("float32", "tangent", "float64"),
        ("vmap", "tangent", "float64", "float32"),
    ],
    ids="-".join,
)
def test_reports_do_not_depend_on_which_finding_comes_first(tmp_path, order):
    campaign = triaged(tmp_path, [IN_ELU[name] for name in order], plant=TWO_IN_ELU)
    assert campaign.new() == ["output:elu:cpu", f"output:elu:cpu:{order[-1]}"]
    assert len(os.listdir(tmp_path / "out/findings")) == 2


def test_a_fault_two_calls_deep_is_traced_to_the_innermost(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f32[] fill=constant(1)",
        "a = input f32[1,1] fill=constant(1) grad",
        "b = input f32[1,3] fill=constant(1)",
        "y = addmm(x, a, b)",
        "z = relu(y)",
        "backward z f32[1,3] fill=constant(1)",
    )
    case = case_in(report(program, tmp_path / "out", plant="matrix_product")[1])
    assert "output:mm:cpu" in [case["signature"], *case["inner_keys"]]


def test_fault_that_forward_and_backward_share_gives_one_report(tmp_path):
    with Campaign(tmp_path, "--ops=mm,addmm", "--dtypes=f32", plant="matrix_product") as campaign:
        campaign.finish(findings=1, programs=3000)
    assert campaign.new() == ["output:mm:cpu"]


@pytest.mark.parametrize("order", [1, -1])
def test_wrong_loss_of_our_call_and_of_a_generic_one_gives_one_report(order, tmp_path):
    operands = [
        "x = input f32[3,700] fill=constant(1)",
        "t = input f32[3,700] fill=constant(2) layout=permuted(1,0)",
    ]
    calls = ["y = mse_loss(x, t) reduction=sum", "y = aten.mse_loss(self=x, target=t) reduction=2"]
    programs = [[*operands, call] for call in calls[::order]]
    assert triaged(tmp_path, programs, plant="mse_long_sum").new() == ["loss:mse_loss:cpu"]
    (folder,) = tmp_path.glob("out/findings/loss-*")
    assert "aten.mse_loss" in "".join(each.read_text() for each in folder.glob("variants/*"))


def test_overrun_that_also_spoils_a_gradient_gives_one_report(tmp_path):
    with Campaign(tmp_path, "--ops=max_pool2d", "--dtypes=f32", "--known=off") as campaign:
        campaign.finish(findings=1, programs=2000)
    assert len(campaign.new()) == 1


def test_overrun_under_a_wrong_value_takes_no_other_crash_along(tmp_path):
    def packed_product(dtype, rows, of_input, of_scales):
        return [
            f"x = input {dtype}[1,1] fill=constant(1) {of_input}",
            f"w = input i8[{rows},1] fill=constant(1)",
            f"s = input {dtype}[{rows}] fill=constant(1) {of_scales}",
            "y = aten._weight_int8pack_mm(self=x, mat2=w, scales=s)",
        ]

    strided = [packed_product("f32", rows, "", "layout=expanded(0)") for rows in (2, 17)]
    misaligned = packed_product("bf16", 1, "layout=offset(1)", "")
    campaign = triaged(tmp_path, [*strided, misaligned], "--known=off")
    assert campaign.new() == [f"{kind}:_weight_int8pack_mm:cpu" for kind in ("crash", "output")]


def test_campaign_goes_on_past_a_sticky_error_a_hang_and_a_kill(tmp_path):
    plant = "cuda_prelu_illegal_access,bicubic_wide_channels_last_hangs,softmax_gets_killed"
    arguments = ["--ops=prelu,upsample_bicubic2d,softmax", "--hang-seconds=2"]
    # With two of the three operators skipped, a blind search can take minutes.
    corpus = tmp_path / "seeds"
    corpus.mkdir()
    image = "x = input f32[1,2,2,2] fill=constant(1) layout=channels_last"
    write_program(corpus / "1.ops", image, "w = input f32[2] values=[1,2]", "y = prelu(x, w)")
    write_program(
        corpus / "2.ops", image, "y = upsample_bicubic2d(x) size=[2,300] align_corners=true"
    )
    write_program(corpus / "3.ops", "x = input f32[1,1,2] values=[1,2]", "y = softmax(x) dim=2")
    with Campaign(
        tmp_path / "out", *arguments, f"--corpus={corpus}", plant=plant, cuda=True
    ) as campaign:
        campaign.finish(findings=3, programs=2000)
    assert campaign.new() == [
        "crash:prelu:cuda",
        "crash:softmax:cpu",
        "hang:upsample_bicubic2d:cpu",
    ]
    assert campaign.summary()["skipped"]["may meet a crash or hang that is already reported"] > 0


def test_workers_skip_a_kill_inside_another_operator(tmp_path):
    (tmp_path / "in").mkdir()
    write_program(
        tmp_path / "in/p.ops", "x = input f32[1,1,2] values=[1,2]", "y = softmin(x) dim=2"
    )
    flags = "--ops=softmin,relu", f"--corpus={tmp_path}/in"
    with Campaign(tmp_path, *flags, plant="softmax_gets_killed") as campaign:
        campaign.finish(findings=1, programs=3000)
    steering = json.loads((tmp_path / "work/steering.json").read_text())
    assert "crash:softmin:cpu" in steering


def test_finding_that_does_not_reproduce_is_kept_and_marked(tmp_path):
    (seen,) = replay(write_program(tmp_path / "p.ops", *ELU), plant="elu_hundred_ulps")
    inbox = tmp_path / "out/work/inbox"
    inbox.mkdir(parents=True)
    (inbox / "1.json").write_text(
        json.dumps({"program": seen["program"], "finding": seen["findings"][0]})
    )
    result = opdrift("fuzz", "--time=0.1", "--ops=relu", "--out", tmp_path / "out")
    assert result.returncode == 1
    assert "(reproduced in 0 of 10 runs)" in result.stdout
    assert case_in(tmp_path / "out/findings/output-elu-cpu")["program"] == seen["program"]


def test_terminal_gets_one_live_line(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with Campaign(tmp_path, "--ops=relu", "--time=900", stderr=terminal):
        shown = b""
        # However long the start takes, two more lines replace the first that has a countdown.
        while shown.partition(b" left | ")[2].count(b"\r\x1b[K") < 2:
            shown += os.read(screen, 4096)
    assert b" a second | findings: 0 new" in shown


def test_golden_campaign_resumes_with_its_findings(tmp_path):
    out = shutil.copytree(ROOT / "tests/golden/campaign1", tmp_path / "out")
    before = json.loads((out / "summary.json").read_text())
    assert opdrift("fuzz", "--time=0.1", "--ops=relu", "--out", out).returncode == 1
    after = json.loads((out / "summary.json").read_text())
    assert [f["dir"] for f in after["findings"]] == [f["dir"] for f in before["findings"]]
    assert after["programs"] >= before["programs"] > 0


def test_resuming_with_a_known_file_marks_what_it_covers(tmp_path):
    out = shutil.copytree(ROOT / "tests/golden/campaign1", tmp_path / "out")
    entry = {"id": "mine", "op": "elu", "kinds": ["output"], "cause": "Planted."}
    known = tmp_path / "known.json"
    known.write_text(json.dumps({"format": 1, "issues": [entry]}))
    result = opdrift("fuzz", "--time=0.1", "--ops=relu", f"--known={known}", "--out", out)
    assert result.returncode == 0
    assert "known  output:elu:cpu" in result.stdout
