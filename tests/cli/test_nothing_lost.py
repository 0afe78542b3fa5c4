"""No command overwrites or deletes what it did not write, or what the user has edited."""

import json
import os
import shutil

import pytest
from campaign import Campaign
from support import ELU, ROOT, SEEDS, fuzz_ops, opdrift, write_program

FAULT = "elu_hundred_ulps"


def brief(out, *arguments, **options):
    return opdrift(
        "fuzz", "--time=0.2", "--jobs=1", "--ops=relu", "--out", out, *arguments, **options
    )


def known_file(path):
    entry = {"id": "filed", "op": "elu", "kinds": ["output"], "cause": "Filed."}
    path.write_text(json.dumps({"format": 2, "issues": [entry]}))
    return f"--known={path}"


def test_edits_survive_resuming_and_being_marked_as_known(tmp_path):
    out = tmp_path / "out"
    with Campaign(out, "--ops=elu", "--dtypes=f32", plant=FAULT) as campaign:
        campaign.finish(findings=1)
    folder = out / "findings/output-elu-cpu"
    edited = [folder / name for name in ("issue.md", "repro.py", "repro.cpp", "program.ops")]
    for path in [*edited, out / "report.html"]:
        path.write_text(path.read_text() + "# mine\n")
    (folder / ".notes.draft").write_text("# mine\n")
    assert brief(out, plant=FAULT).returncode == 1
    assert not list(folder.glob("*.new.*"))
    assert brief(out, known_file(tmp_path / "k.json"), plant=FAULT).returncode == 0
    for path in [*edited, out / "report.kept.html", folder / ".notes.draft"]:
        assert path.read_text().endswith("# mine\n"), path
    assert "Filed." in (folder / "issue.new.md").read_text()


def test_a_released_campaign_keeps_every_file_that_it_may_have_had_edited(tmp_path):
    out = shutil.copytree(ROOT / "tests/golden/campaign1", tmp_path / "out")
    before = {path.read_bytes() for path in out.glob("findings/*/*")}
    assert brief(out, known_file(tmp_path / "k.json")).returncode == 0
    assert before <= {path.read_bytes() for path in out.glob("findings/*/*")}


def test_a_folder_of_the_users_is_refused_or_left_as_it_is(tmp_path):
    (tmp_path / "corpus").mkdir()
    program = write_program(tmp_path / "corpus" / ("a" * 40), *ELU)
    program.write_text(program.read_text() + "# for PR 12\n")
    assert brief(tmp_path).returncode == 0
    theirs = [
        tmp_path / "work" / name for name in ("slots/plan", "inbox/mail", "statistics/a.json")
    ]
    for path in theirs:
        path.write_text("mine")
    assert brief(tmp_path).returncode == 0
    assert program.exists()
    assert [path.read_text() for path in theirs] == ["mine"] * 3

    other = tmp_path / "other"
    (other / "work").mkdir(parents=True)
    (other / "work/worker-0.log").write_text("mine")
    assert "is not from a campaign" in brief(other).stderr
    assert (other / "work/worker-0.log").read_text() == "mine"


@pytest.mark.parametrize("option", ["--stats", "--junit", "--record"])
def test_an_output_replaces_only_an_output_of_its_kind(option, tmp_path):
    def write_to(path):
        if option == "--record":
            return fuzz_ops(f"{option}={path}", SEEDS / "relu.ops")
        return brief(tmp_path / "out", f"{option}={path}")

    program = write_program(tmp_path / "p.ops", *ELU)
    text = program.read_text()
    refused = write_to(program)
    assert (refused.returncode, program.read_text()) == (2, text)
    assert "did not write" in refused.stderr

    link = tmp_path / "link"
    link.symlink_to("real")
    assert [write_to(link).returncode for _ in range(2)] == [0, 0]
    assert link.is_symlink()
    assert "relu" in (tmp_path / "real").read_text()

    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as reader:
        assert write_to(pipe).returncode == 0
        assert b"relu" in reader.read()
    assert pipe.is_fifo()


def test_merge_writes_into_no_source_and_keeps_both_files_of_one_name(tmp_path):
    sources = [shutil.copytree(ROOT / "tests/golden/campaign1", tmp_path / name) for name in "ab"]
    for source in sources:
        write_program(source / "corpus/mine.ops", f"# {source.name}", *ELU)
    inside = opdrift("merge", *sources, "--out", sources[0] / "findings/all")
    assert (inside.returncode, (sources[0] / "findings/all").exists()) == (2, False)
    assert opdrift("merge", *sources, "--out", tmp_path / "all").returncode == 1
    assert len(list((tmp_path / "all/corpus").glob("*mine.ops"))) == 2


def test_a_pending_finding_that_cannot_be_reduced_is_named_and_kept(tmp_path):
    assert brief(tmp_path).returncode == 0
    pending = tmp_path / "work/inbox/12.json"
    pending.write_text('{"program": "opdrift 1\\ny = relu(x)\\nend\\n"}')
    result = brief(tmp_path)
    assert result.returncode == 2
    assert f"while reducing {pending}" in result.stderr
    assert pending.exists()
