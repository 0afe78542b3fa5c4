"""What was asked for and not checked gives status 3, and nothing is dropped in silence."""

import gzip
import json
import os
import shutil
import signal
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from campaign import Campaign
from support import ELU, ROOT, SEEDS, fuzz_ops, in_python, opdrift, python, replay, write_program


@pytest.fixture
def avoid_elu(tmp_path):
    entry = {"id": "a", "op": "elu", "kinds": ["crash"], "avoid": True, "cause": "c"}
    (tmp_path / "k.json").write_text(json.dumps({"format": 1, "issues": [entry]}))
    return f"--known={tmp_path}/k.json"


def fuzz(folder, *arguments, **options):
    flags = ["--jobs=1", "--seed=1", "--out", folder / "out", "--junit", folder / "j.xml"]
    result = opdrift("fuzz", *flags, *arguments, **options)
    summary = json.loads((folder / "out/summary.json").read_text())
    return result, summary, ElementTree.parse(folder / "j.xml").getroot()


@pytest.mark.parametrize(
    ("ops", "gap"), [("elu", "no program ran"), ("elu,relu", "nothing of elu was compared on cpu")]
)
def test_an_operator_that_never_ran_is_unchecked_everywhere(ops, gap, avoid_elu, tmp_path):
    result, summary, junit = fuzz(tmp_path, "--time=1", f"--ops={ops}", avoid_elu)
    assert (result.returncode, summary["verdict"], junit.get("errors")) == (3, "unchecked", "1")
    assert gap in result.stdout
    assert opdrift("merge", tmp_path / "out", "--out", tmp_path / "all").returncode == 3
    for mode in ["-runs=300"], ["-fork=1", "-max_total_time=1"]:
        result = fuzz_ops(f"--ops={ops}", avoid_elu, *mode, cwd=tmp_path)
        assert (result.returncode, gap in result.stderr) == (3, True)


def test_a_program_that_was_not_run_is_unchecked_everywhere(avoid_elu, tmp_path):
    program = write_program(tmp_path / "p.ops", *ELU)
    for reason in avoid_elu, "--ops=relu":
        assert replay(program, reason)[0]["verdict"] == "unchecked"
        assert opdrift("replay", SEEDS / "relu.ops", program, reason).returncode == 3
        assert fuzz_ops(SEEDS / "relu.ops", program, reason).returncode == 3
    assert opdrift("reduce", program, avoid_elu).returncode == 3
    selftest = opdrift("selftest", "--ops=elu,relu", avoid_elu, "--time=1", "--out", tmp_path / "s")
    assert (selftest.returncode, "passed" in selftest.stdout) == (3, False)


def test_an_excused_element_is_counted_and_its_tensor_does_not_agree(tmp_path):
    lines = "x = input f32[3] values=[nan,1,2]", "y = sign(x)"
    (result,) = replay(write_program(tmp_path / "p.ops", *lines))
    assert (result["verdict"], result["excused_elements"]) == ("unchecked", 1)


def test_a_backend_that_refuses_the_operator_is_unchecked_beside_one_that_runs_it(tmp_path):
    both = f"--backends=cpu,torch@{python()}"
    env = in_python("hardswish_is_not_implemented")
    result, summary, _ = fuzz(tmp_path, "--time=2", "--ops=hardswish", both, env=env)
    assert result.returncode == 3
    assert summary["unchecked"][0].startswith("nothing of hardswish was compared on torch")
    assert replay(SEEDS / "hardswish.ops", both, env=env)[0]["verdict"] == "unchecked"
    result = opdrift("bisect", SEEDS / "hardswish.ops", "--python", python(), env=env)
    assert (result.returncode, "None of these fails" in result.stdout) == (3, False)


def test_bisect_goes_on_past_a_missing_python_and_sees_an_overrun(tmp_path):
    issues = json.loads((ROOT / "oracles/known/cpu.json").read_text())["issues"]
    (overrun,) = (each for each in issues if each["id"] == "max-pool-window-of-padding")
    program = tmp_path / "p.ops"
    program.write_text("\n".join(overrun["program"]))
    result = opdrift("bisect", program, "--python", tmp_path / "missing", python())
    assert result.returncode == 1
    assert "was not found" in result.stdout
    assert "Oldest seen to fail" in result.stdout


def test_a_file_that_is_no_program_is_refused_with_the_cause(tmp_path):
    (tmp_path / "crash-1a2b").touch()
    (tmp_path / "crash-404").write_text("<html><body>404 Not Found</body></html>\n")
    (tmp_path / "p.ops.gz").write_bytes(gzip.compress(b"opdrift 1"))
    (tmp_path / "weights.bin").write_bytes(bytes(range(200)))
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as model:
        model.writestr("data.pkl", "")
    causes = {
        "crash-1a2b": "empty",
        "crash-404": "starts with '<html>",
        "p.ops.gz": "gzip",
        "model.pt": "torch.save",
        "weights.bin": "not named as a fuzzer's",
    }
    for name, cause in causes.items():
        for result in opdrift("replay", tmp_path / name), fuzz_ops(tmp_path / name):
            assert (result.returncode, cause in result.stderr) == (2, True), name
    assert opdrift("fuzz", "--corpus", tmp_path, "--out", tmp_path / "out").returncode == 2
    assert opdrift("show", tmp_path / "weights.bin").stdout.startswith("opdrift 1")


def test_an_option_without_effect_is_named():
    result = opdrift("show", SEEDS / "relu.ops", "--strict", "--ops=elu", "--ops=relu")
    assert "--strict has no effect on show" in result.stderr
    assert "--ops=relu takes the place of --ops=elu" in result.stderr


def test_a_finding_whose_folder_was_moved_is_reported_again(tmp_path):
    for attempt in "first", "second":
        with Campaign(tmp_path / "out", "--ops=elu", plant="elu_hundred_ulps") as campaign:
            folder = tmp_path / "out/findings/output-elu-cpu"
            campaign.wait_for(folder.exists)
            assert campaign.finish(findings=1)[0] == 1
        shutil.move(folder, tmp_path / attempt)


def test_a_crash_that_is_fixed_is_no_longer_skipped(tmp_path):
    (tmp_path / "in").mkdir()
    write_program(
        tmp_path / "in/p.ops", "x = input f32[1,1,2] values=[1,2]", "y = softmax(x) dim=2"
    )
    flags = "--ops=softmax", f"--corpus={tmp_path}/in"
    with Campaign(tmp_path / "out", *flags, plant="softmax_gets_killed") as campaign:
        campaign.finish(findings=1)
    before = campaign.summary()["skipped"]
    assert fuzz(tmp_path, "--time=1", "--ops=softmax")[1]["skipped"] == before


def test_a_slow_corpus_leaves_time_for_new_programs(tmp_path):
    corpus = tmp_path / "out/corpus"
    corpus.mkdir(parents=True)
    for seed in range(1000):
        big = f"x = input f32[1000000] fill=uniform(-1,1) seed={seed}"
        write_program(corpus / f"p{seed}", big, "y = tanh(x)")
    result, summary, _ = fuzz(tmp_path, "--time=2", "--ops=tanh,relu")
    assert result.returncode == 0
    assert summary["skipped"]["of the corpus, past the time for replaying it"] > 0
    assert summary["operators"]["relu"]["programs"] > 0


def test_what_is_left_unreduced_does_not_pass(tmp_path):
    inbox = tmp_path / "out/work/inbox"
    assert fuzz(tmp_path, "--time=0.1", "--ops=relu")[0].returncode == 0
    # Reducing a hang takes longer than this campaign may.
    lines = "x = input f32[1,2,2,2] fill=constant(1) layout=channels_last"
    call = "y = upsample_bicubic2d(x) size=[2,300] align_corners=true"
    program = write_program(tmp_path / "p.ops", lines, call).read_text()
    (inbox / "1.json").write_text(json.dumps({"program": program}))
    flags = ["--time=0.1", "--reduce-time=0", "--ops=relu", "--hang-seconds=2"]
    result, summary, _ = fuzz(tmp_path, *flags, plant="bicubic_wide_channels_last_hangs")
    assert (result.returncode, (inbox / "1.json").exists()) == (3, True)
    assert "wait to be reduced" in summary["unchecked"][0]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_process_that_is_killed_from_outside_is_no_finding(number, tmp_path):
    with Campaign(tmp_path, "--ops=relu", "--size=10") as campaign:
        pid = campaign.process.pid
        for _ in range(2):
            programs = campaign.summary()["programs"]
            campaign.wait_for(lambda least=programs: campaign.summary()["programs"] > least)
            for child in map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
                os.kill(child, number if child in campaign.workers() else signal.SIGKILL)
        assert campaign.finish(programs=campaign.summary()["programs"] + 1)[0] == 0


def test_junit_is_well_formed_whatever_a_message_holds(tmp_path):
    source = shutil.copytree(ROOT / "tests/golden/campaign1", tmp_path / "source")
    path = source / "findings/output-elu-cpu/finding.json"
    finding = {**json.loads(path.read_text()), "kind": "error", "message": "a\uffff\x01<b"}
    del finding["worst"]
    path.write_text(json.dumps(finding))
    opdrift("merge", source, "--out", tmp_path / "out", "--junit", tmp_path / "j.xml")
    assert "<b" in ElementTree.parse(tmp_path / "j.xml").find(".//failure").text


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["missing", "-runs=1"], 2, "there is no file or folder 'missing'"),
        (["p.ops", "missing"], 2, "there is no file or folder 'missing'"),
        (["p.ops", "."], 2, "and not both"),
        (["p.ops", "--record=a", "--stats=a"], 2, "name the same file"),
        (["p.ops", "--ops=relu", "--ops=elu"], 0, "--ops=elu takes the place of --ops=relu"),
        ([".", "-runs=0", "--ops=elu"], 0, "notes.txt is no program"),
    ],
)
def test_fuzz_ops_drops_no_argument_in_silence(arguments, status, words, tmp_path):
    write_program(tmp_path / "p.ops", *ELU)
    (tmp_path / "notes.txt").write_text("hello")
    result = fuzz_ops(*arguments, cwd=tmp_path)
    assert result.returncode == status
    assert words in result.stderr


def test_a_replaced_time_and_an_empty_corpus_get_a_warning(tmp_path):
    (tmp_path / "empty").mkdir()
    result, _, _ = fuzz(
        tmp_path, "--ops=relu", "--time=9", "--time=1", "--corpus", tmp_path / "empty"
    )
    assert "--time=1 takes the place of --time=9" in result.stderr
    assert "holds no file" in result.stderr
