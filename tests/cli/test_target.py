"""fuzz_ops as a plain libFuzzer binary."""

import json

import pytest
from support import BIN, ELU, SEEDS, fuzz_ops, opdrift, run, tokens, write_program


def test_stock_library_is_quiet_and_the_corpus_is_text(tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    result = fuzz_ops(
        "--ops=core", "-seed=1", "-runs=20000", "--stats=s.json", corpus, SEEDS, cwd=tmp_path
    )
    assert (result.returncode, tokens(result)) == (0, [])
    assert result.stderr.count("no GPU is usable") == 1
    assert "not comparable" in result.stderr
    operators = json.loads((tmp_path / "s.json").read_text())["operators"].values()
    assert sum(op["not_comparable"] for op in operators) < 0.05 * sum(
        op["comparisons"] for op in operators
    )
    assert len(list(corpus.iterdir())) > 100
    assert all(entry.read_bytes().startswith(b"opdrift 1\n") for entry in corpus.iterdir())


def test_selection_holds_for_seeds_and_mutants(tmp_path):
    (tmp_path / "corpus").mkdir()
    fuzz_ops(
        "--ops=elu,softmax",
        "--dtypes=bf16",
        "-runs=1500",
        "--stats=s.json",
        "corpus",
        SEEDS,
        cwd=tmp_path,
    )
    stats = json.loads((tmp_path / "s.json").read_text())
    judged = {name: op["dtypes"] for name, op in stats["operators"].items() if op["programs"]}
    assert judged.keys() - {"reshape", "flatten", "permute"} == {
        "elu",
        "softmax",
        "log_softmax",
        "safe_softmax",
        "softmin",
    }
    assert all(dtypes == ["bf16"] for dtypes in judged.values())
    assert stats["skipped"]["outside --ops or --dtypes"] > 10


@pytest.mark.parametrize(
    ("argument", "advice"),
    [
        ("--opps=elu", "'--ops'"),
        ("-ops=elu", "'--ops'"),
        ("--ops=pol", "'pool'"),
        ("--ops", "--ops=elu,pool"),
        ("--dtypes=f33", "'f32'"),
        ("--backends=cdua", "'cuda'"),
        ("--tolerance=much", "a number"),
        ("--tolerance=-1", "positive"),
        ("--known=of", "'off'"),
        ("--strict=yes", "takes no value"),
    ],
)
def test_bad_option_names_the_nearest_valid_choice(argument, advice):
    result = fuzz_ops(argument, "-runs=1")
    assert result.returncode == 2
    assert advice in result.stderr


def test_malformed_program_is_skipped_and_counted(tmp_path):
    (tmp_path / "cut").write_text("opdrift 1\nx = input f32[")
    (tmp_path / "newer").write_text("opdrift 2\nend\n")
    write_program(tmp_path / "whole", "x = input f32[] values=[1]", "y = relu(x)")
    result = fuzz_ops("-runs=0", tmp_path)
    assert result.returncode == 0
    assert "malformed (2)" in result.stderr
    # A file that was asked for by name is not skipped.
    assert fuzz_ops("--", tmp_path / "cut").returncode == 2


def test_finding_on_raw_bytes_prints_its_program(tmp_path):
    options = ["--ops=elu", "--dtypes=f32"]
    for byte in range(100):
        (tmp_path / str(byte)).write_bytes(bytes([byte]))
    result = fuzz_ops(*options, "-runs=0", ".", plant="elu_hundred_ulps", cwd=tmp_path)
    assert tokens(result) == ["output:elu:cpu"]
    (artifact,) = tmp_path.glob("crash-*")
    assert opdrift("show", artifact, *options).stdout in result.stderr


def test_minimize_crash_keeps_a_program_with_the_same_finding(tmp_path):
    program = write_program(tmp_path / "p", *ELU, "a = relu(y)", "b = softmax(a) dim=0")
    flags = ["-minimize_crash=1", "-runs=300", "-exact_artifact_path=small", program]
    fuzz_ops(*flags, plant="elu_hundred_ulps", cwd=tmp_path)
    small = tmp_path / "small"
    assert "softmax" not in small.read_text()
    assert tokens(fuzz_ops(small, plant="elu_hundred_ulps")) == ["output:elu:cpu"]


def test_merge_keeps_what_adds_features(tmp_path):
    assert fuzz_ops("-merge=1", tmp_path, SEEDS).returncode == 0
    assert len(list(tmp_path.iterdir())) == len(list(SEEDS.iterdir()))


def test_fork_mode_stops_at_a_finding(tmp_path):
    result = fuzz_ops(
        "-fork=1", "-runs=100000", "--ops=elu", plant="elu_hundred_ulps", cwd=tmp_path
    )
    assert tokens(result) == ["output:elu:cpu"]


def test_small_size_limit_is_respected(tmp_path):
    assert fuzz_ops("-max_len=100", "-runs=1000", "-seed=1", tmp_path).returncode == 0
    assert max(entry.stat().st_size for entry in tmp_path.iterdir()) <= 100


def test_what_a_killed_process_left_of_openmp_does_not_crash_the_next():
    script = 'file=/dev/shm/__KMP_REGISTERED_LIB_$$_$(id -u); : > "$file"; exec "$@"'
    assert run("sh", "-c", script, "sh", BIN / "fuzz_ops", SEEDS / "relu.ops").returncode == 0
