"""Programs that repeat under an optimizer."""

import pytest
from campaign import Campaign
from support import (
    SEEDS,
    case_in,
    fuzz_ops,
    opdrift,
    python,
    replay,
    report,
    run,
    tokens,
    write_program,
)

# w grows by 1 a step. Its value in the third run is one that no fuzzer would draw.
START = 1 + 2**-20
MODEL = [
    f"w = input f32[2] values=[{START},{START}] grad",
    "y = relu(w)",
    "backward y f32[2] values=[-1,-1]",
]


@pytest.mark.parametrize("cuda", [False, True])
def test_founding_reports_train_to_the_end(cuda):
    for name in ("report_a.ops", "report_e.ops"):
        (trained,) = replay(SEEDS / name, cuda=cuda)
        assert (trained["verdict"], trained["not_comparable"]) == ("agrees", {})


def test_every_step_is_judged(tmp_path):
    (result,) = replay(write_program(tmp_path / "p.ops", *MODEL, "train sgd steps=5"))
    assert result["comparisons"] == 5 * len(["result", "gradient", "update"])


@pytest.mark.parametrize(
    ("training", "fault", "signature"),
    [
        ("adam impl=fused", "fused_adam_late", "output:adam:cpu"),
        ("sgd lr=1", "relu_traps_once_trained", "crash:relu:cpu"),
    ],
)
def test_fault_in_a_later_step_becomes_a_plain_report(training, fault, signature, tmp_path):
    short = write_program(tmp_path / "short.ops", *MODEL, f"train {training} steps=2")
    assert opdrift("replay", short, plant=fault).returncode == 0
    program = write_program(tmp_path / "p.ops", *MODEL, f"train {training} steps=3")
    assert tokens(fuzz_ops(program, plant=fault)) == [signature]
    assert tokens(opdrift("replay", program, plant=fault)) == [signature]

    result, folder = report(program, tmp_path, plant=fault)
    assert (case_in(folder)["signature"], case_in(folder)["nodes"]) == (signature, 1)
    assert "train" in (folder / "original.ops").read_text()
    assert "train" not in (folder / "program.ops").read_text()
    assert "fails as it should" in result.stdout
    assert run(python(), folder / "repro.py").returncode == 0


def test_campaign_reports_a_crash_in_a_later_step(tmp_path):
    (tmp_path / "seeds").mkdir()
    write_program(tmp_path / "seeds/p.ops", *MODEL, "train sgd lr=1 steps=3")
    arguments = "--ops=relu,sgd", f"--corpus={tmp_path / 'seeds'}"
    with Campaign(tmp_path / "out", *arguments, plant="relu_traps_once_trained") as campaign:
        campaign.finish(findings=1)
    assert "train" in (tmp_path / "out/findings/crash-relu-cpu/original.ops").read_text()
