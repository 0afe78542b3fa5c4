"""opdrift merge, and JUnit output."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from campaign import Campaign
from support import ROOT, opdrift

GOLDEN = ROOT / "tests/golden/campaign1"


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def test_each_fault_is_kept_once_and_merging_again_changes_nothing(tmp_path):
    other, out = tmp_path / "other", tmp_path / "all"
    plant = "elu_hundred_ulps,mse_long_sum"
    with Campaign(other, "--ops=core", plant=plant) as campaign:
        campaign.wait_for(campaign.workers)
        assert "in use" in opdrift("merge", other, "--out", out).stderr
        campaign.finish(findings=2)
    for _ in range(2):
        assert opdrift("merge", GOLDEN, other, "--out", out).returncode == 1
        merged = summary_of(out)
        new = sorted(f["signature"] for f in merged["findings"] if not f["known"])
        assert new == ["loss:mse_loss:cpu", "output:elu:cpu"]
        assert merged["programs"] == sum(summary_of(each)["programs"] for each in (GOLDEN, other))
    names = {path.name for each in (GOLDEN, other) for path in (each / "corpus").iterdir()}
    assert {path.name for path in (out / "corpus").iterdir()} == names
    assert opdrift("fuzz", "--time=0.1", "--ops=relu", "--out", out).returncode == 1
    assert summary_of(out)["programs"] >= merged["programs"]


def test_a_compilers_finding_of_format_1_keeps_its_script(tmp_path):
    source = shutil.copytree(GOLDEN, tmp_path / "source")
    folder = source / "findings/output-elu-cpu"
    stored = (folder / "finding.json").read_text()
    (folder / "finding.json").write_text(stored.replace('"cpu"', '"torchscript"'))
    (folder / "repro.py").write_text("scripted = torch.jit.script(model)\n")
    assert opdrift("merge", source, "--out", tmp_path / "all").returncode == 1
    (issue,) = tmp_path.glob("all/findings/output-elu-*/issue.md")
    assert (issue.parent / "repro.py").read_text() == (folder / "repro.py").read_text()
    assert "on TorchScript" in issue.read_text()
    assert "torch.jit.script" in issue.read_text()


def test_a_moved_finding_is_followed_and_a_missing_one_does_not_pass(tmp_path):
    source = shutil.copytree(GOLDEN, tmp_path / "source")
    (source / "findings/triaged").mkdir()
    moved = (source / "findings/output-elu-cpu").rename(source / "findings/triaged/elu")
    assert opdrift("merge", source, "--out", tmp_path / "a").returncode == 1
    shutil.rmtree(moved)
    assert opdrift("merge", source, "--out", tmp_path / "b").returncode == 3
    assert "output:elu:cpu" in summary_of(tmp_path / "b")["unchecked"][0]


@pytest.mark.parametrize(("source", "words"), [("nothing", "no summary.json"), ("out", "--out")])
def test_bad_source_is_refused_before_anything_is_written(source, words, tmp_path):
    out = shutil.copytree(GOLDEN, tmp_path / "out")
    result = opdrift("merge", GOLDEN, tmp_path / source, "--out", out)
    assert result.returncode == 2
    assert words in result.stderr
    assert summary_of(out) == summary_of(GOLDEN)


def test_junit_has_a_failure_for_each_new_finding(tmp_path):
    out = shutil.copytree(GOLDEN, tmp_path / "out")
    record = out / "findings/output-elu-cpu/finding.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "message": "]]></x>&\x01"}))
    junit = tmp_path / "new folder/junit.xml"
    opdrift("fuzz", "--time=2", "--ops=relu", "--out", out, "--junit", junit)
    suite = ElementTree.parse(junit).getroot()
    outcomes = {test.get("name"): [child.tag for child in test] for test in suite}
    assert outcomes["output-elu-cpu"] == ["failure"]
    assert outcomes["known-elu-gradient-at-nan"] == ["skipped"]
    assert outcomes["relu"] == []
    assert (suite.get("failures"), suite.get("tests")) == ("1", str(len(suite)))
    assert "]]></x>&" in suite.find(".//failure").text
