"""What fuzz_ops keeps, and what it sees of LibTorch's code."""

import json
import re
import shutil

import pytest
from support import BIN, ELU, fuzz_ops, run, tokens, write_program


def fuzz(folder, *flags, **options):
    """Returns the result, how many inputs it kept, and its statistics."""
    corpus = folder / str(len(list(folder.iterdir())))
    corpus.mkdir()
    result = fuzz_ops("--stats=s.json", "-seed=1", *flags, corpus, cwd=folder, **options)
    assert result.returncode == 0, result.stderr
    if "build with Zydis" in result.stderr:
        pytest.skip("breakpoints need x86-64 and Zydis")
    return result, len(list(corpus.iterdir())), json.loads((folder / "s.json").read_text())


def test_blind_keeps_nothing_and_semantic_keeps_what_is_new(tmp_path):
    assert fuzz(tmp_path, "--feedback=blind", "-runs=500")[1] == 0
    assert 100 < fuzz(tmp_path, "--feedback=semantic", "-runs=500")[1] < 500


def test_breakpoints_see_blocks_and_change_no_result(tmp_path):
    flags = "--ops=core", "--feedback=blind", "-runs=1500"
    _, _, plain = fuzz(tmp_path, *flags)
    _, kept, counted = fuzz(tmp_path, *flags, "--count-blocks")
    assert (plain["blocks"], kept) == (0, 0)
    assert counted["blocks"] > 10000
    assert counted["operators"] == plain["operators"]


def test_breakpoints_keep_the_inputs_that_reach_new_blocks(tmp_path):
    _, kept, narrow = fuzz(tmp_path, "--feedback=breakpoints", "--ops=relu", "-runs=3000")
    assert 20 < kept < 500
    wide = fuzz(tmp_path, "--feedback=breakpoints", "--ops=relu,pool", "-runs=3000")[2]
    assert wide["blocks"] > narrow["blocks"] + 1000


def test_a_crash_is_still_named_among_breakpoints(tmp_path):
    flags = "--feedback=breakpoints", "--ops=softmax", "-seed=1", "-runs=100000"
    result = fuzz_ops(*flags, plant="softmax_gradient_axis_of_one_traps", cwd=tmp_path)
    # The family has softmin too, which calls the same kernel.
    assert tokens(result) in (["crash:softmax:cpu"], ["crash:softmin:cpu"])


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_under_a_debugger_feedback_falls_back(tmp_path):
    program = write_program(tmp_path / "p.ops", *ELU)
    command = BIN / "fuzz_ops", "--feedback=breakpoints", program
    result = run("gdb", "-batch", "-readnever", "-ex", "run", "--args", *command)
    if "ptrace" in result.stderr:
        pytest.skip("this system does not let gdb trace a process")
    assert re.search("no breakpoints, as .*; using semantic feedback", result.stderr)
    assert "exited normally" in result.stdout


def test_an_instrumented_library_guides_the_search(tmp_path):
    env = {"LD_PRELOAD": str(BIN.parent / "lib/libinstrumented.so")}
    result, kept, _ = fuzz(tmp_path, "--feedback=blind", "--ops=relu", "-runs=2000", env=env)
    assert "Loaded 1 modules" in result.stderr
    assert kept >= 3


def test_record_holds_each_program_and_time_is_split(tmp_path):
    _, _, stats = fuzz(tmp_path, "--record=all.txt", "-runs=300")
    assert (tmp_path / "all.txt").read_text().count("\nend\n") == stats["programs"]
    stages = {"mutate", "parse", "run", "reference", "judge", "engine"}
    assert {name for name, seconds in stats["seconds"].items() if seconds > 0} == stages
