"""What fuzz_ops keeps, and what it sees of LibTorch's code."""

import json

from support import BIN, fuzz_ops


def fuzz(folder, *flags, **options):
    """Returns the result, how many inputs it kept, and its statistics."""
    corpus = folder / str(len(list(folder.iterdir())))
    corpus.mkdir()
    result = fuzz_ops("--stats=s.json", "-seed=1", *flags, corpus, cwd=folder, **options)
    assert result.returncode == 0, result.stderr
    return result, len(list(corpus.iterdir())), json.loads((folder / "s.json").read_text())


def test_blind_keeps_nothing_and_semantic_keeps_what_is_new(tmp_path):
    assert fuzz(tmp_path, "--feedback=blind", "-runs=500")[1] == 0
    assert 100 < fuzz(tmp_path, "--feedback=semantic", "-runs=500")[1] < 500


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
