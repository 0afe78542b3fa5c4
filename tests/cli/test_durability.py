"""opdrift fuzz: what survives it."""

import contextlib
import json
import os
import random
import resource
import signal
import time
from pathlib import Path

from campaign import Campaign, processes_of, wait_until
from support import opdrift, replay

PLANT = "elu_hundred_ulps,adaptive_max_overruns,nearest_mixed_scales"
OPS = "--ops=elu,adaptive_max_pool2d,upsample_nearest2d"
SIGNATURES = ["crash:adaptive_max_pool2d:cpu", "output:elu:cpu", "output:upsample_nearest2d:cpu"]


def on_record(out):
    """The signatures that have reached the disk. Reading them shows that every file is whole."""
    signatures = set()
    for path in out.rglob("*.json"):
        content = json.loads(path.read_text())
        finding = content.get("finding", content)
        if "signature" in finding and not finding["known"]:
            signatures.add(finding["signature"])
    for folder in out.glob("findings/[!.]*"):
        assert (folder / "program.ops").read_text().endswith("end\n")
        assert (folder / "issue.md").read_text().endswith("```\n")
    if (out / "report.html").exists():
        assert (out / "report.html").read_text().endswith("</html>\n")
    return signatures


def test_kills_at_random_moments_lose_nothing(tmp_path):
    dice = random.Random(1)
    seen = set()
    for _ in range(10):
        with Campaign(tmp_path, OPS, plant=PLANT) as campaign:
            campaign.wait_for(campaign.workers)
            for _ in range(dice.randrange(4)):
                time.sleep(dice.uniform(0, 0.7))
                with contextlib.suppress(ProcessLookupError):
                    os.kill(dice.choice(campaign.wait_for(campaign.workers)), signal.SIGKILL)
            time.sleep(dice.uniform(0, 1))
        wait_until(lambda: not processes_of(tmp_path))
        assert on_record(tmp_path) >= seen
        seen = on_record(tmp_path)
    with Campaign(tmp_path, OPS, plant=PLANT) as campaign:
        campaign.finish(findings=3)
    assert campaign.new() == SIGNATURES
    assert seen <= set(SIGNATURES)
    assert not list(tmp_path.rglob("*.draft"))
    assert "malformed" not in {result["verdict"] for result in replay(tmp_path / "corpus")}


def test_full_disk_ends_the_campaign_and_loses_nothing(tmp_path):
    with Campaign(
        tmp_path, "--ops=elu", "--jobs=1", "--dtypes=f32", plant="elu_hundred_ulps"
    ) as campaign:
        worker = campaign.wait_for(campaign.workers)[0]
        wait_until(lambda: "/slots/" in Path(f"/proc/{worker}/maps").read_text())
        campaign.process.send_signal(signal.SIGSTOP)
        # From here on every write fails, as on a full disk.
        for pid in (campaign.process.pid, worker):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (10, 10))
        # The worker exits when it cannot save its finding, unless it was quicker than we were.
        wait_until(lambda: worker not in campaign.workers() or on_record(tmp_path))
        campaign.process.send_signal(signal.SIGCONT)
        _, log = campaign.process.communicate()
    assert campaign.process.returncode == 2
    assert "cannot write" in log
    assert "the same --out resumes" in log
    wait_until(lambda: not processes_of(tmp_path))
    on_record(tmp_path)
    # This run cannot meet the fault itself.
    resumed = opdrift(
        "fuzz", "--time=0.1", "--ops=relu", "--out", tmp_path, plant="elu_hundred_ulps"
    )
    assert "NEW    output:elu:cpu" in resumed.stdout


def test_folder_in_use_is_refused(tmp_path):
    with Campaign(tmp_path, "--ops=relu") as campaign:
        campaign.wait_for(campaign.workers)
        second = opdrift("fuzz", "--time=1", "--out", tmp_path)
        assert second.returncode == 2
        assert "in use by another campaign" in second.stderr
        assert campaign.finish(programs=100)[0] == 0


def test_foreign_summary_is_left_alone(tmp_path):
    (tmp_path / "summary.json").write_text('{"mine": 1}')
    assert opdrift("fuzz", "--time=1", "--out", tmp_path).returncode == 2
    assert os.listdir(tmp_path) == ["summary.json"]
    assert (tmp_path / "summary.json").read_text() == '{"mine": 1}'
