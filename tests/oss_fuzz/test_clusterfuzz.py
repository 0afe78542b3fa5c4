"""The OSS-Fuzz build under ClusterFuzz's own engine and parser. ./dev test-oss-fuzz runs these."""

import itertools
import os
from pathlib import Path

import pytest
from clusterfuzz import environment, fuzz, stacktraces
from clusterfuzz._internal.crash_analysis.crash_comparer import CrashComparer

RUNNER = Path(os.environ["OPDRIFT_RUNNER"])
TARGET = str(RUNNER / "out/fuzz_ops")
LIMITS = ["-rss_limit_mb=2560", "-timeout=25"]
# Pairs of these differ in a few letters of their signature, and all abort in the same frames.
# Each has a kernel that only one of the selected operators calls.
FAULTS = {
    "elu_hundred_ulps": "elu",
    "relu_offset_drops_nan": "relu",
    "avg_pool_ceil_uncounted_padding": "avg_pool2d",
    "avg_pool_gradient_channels_last_divisor": "avg_pool2d",
    "max_pool_channels_last_drops_nan": "max_pool2d",
    "max_pool_gradient_dilated_ceil_crashes": "max_pool2d",
    "adaptive_max_overruns": "adaptive_max_pool2d",
    "cross_entropy_spatial_gradient": "cross_entropy",
}


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UBSAN_OPTIONS", "silence_unsigned_overflow=1")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_container_overflow=0")
    with environment.Environment("libfuzzer", os.environ["SANITIZER"], TARGET):
        yield fuzz.get_engine("libfuzzer")


@pytest.fixture
def plant(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(RUNNER / "planted.so"))
    # The shell that libFuzzer starts inherits the preload, and has no path of its own to LibTorch.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(RUNNER / "out/lib"))
    return lambda fault: monkeypatch.setenv("OPDRIFT_PLANT", fault)


def run(engine, folder, seconds, *arguments, target=TARGET):
    for name in "corpus", "crashes":
        (folder / name).mkdir(parents=True)
    options = engine.prepare(str(folder / "corpus"), target, os.path.dirname(target))
    options.arguments += [*LIMITS, *arguments]
    return engine.fuzz(target, options, str(folder / "crashes"), seconds)


def state_of(log):
    return stacktraces.StackParser(fuzz_target="fuzz_ops").parse(log).crash_state


def test_stock_library_is_fuzzed_within_the_limits_and_its_corpus_merges(engine, tmp_path):
    result = run(engine, tmp_path, 60, "-seed=1")
    assert not result.crashes, result.logs[-4000:]
    assert result.stats["number_of_executed_units"] > 1000
    print({key: result.stats[key] for key in ("average_exec_per_sec", "peak_rss_mb")})
    (tmp_path / "merged").mkdir()
    folders = [str(tmp_path / name) for name in ("corpus", "merged", "crashes")]
    engine.minimize_corpus(TARGET, LIMITS, folders[:1], *folders[1:], 600)
    assert 0 < len(os.listdir(folders[1])) <= len(os.listdir(folders[0]))


def test_emulated_kernels_are_fuzzed_within_the_limits(engine, tmp_path):
    result = run(engine, tmp_path, 60, "-seed=1", target=str(RUNNER / "out/fuzz_emulated_cuda"))
    assert not result.crashes, result.logs[-4000:]
    assert "comparing cpu and cuda:emulated" in result.logs
    assert result.stats["edge_coverage"] > 10000
    print({key: result.stats[key] for key in ("average_exec_per_sec", "peak_rss_mb")})


def test_distinct_faults_stay_apart_and_repeats_together(engine, tmp_path, plant):
    states = {}
    for fault, op in FAULTS.items():
        plant(fault)
        first, second = (
            run(engine, tmp_path / fault / seed, 200, f"--ops={op}", f"-seed={seed}").crashes[0]
            for seed in "12"
        )
        states[fault] = state_of(first.stacktrace)
        assert "FuzzerHash=" in states[fault]
        assert state_of(second.stacktrace) == states[fault]
        again = engine.reproduce(TARGET, first.input_path, LIMITS, 60)
        assert state_of(again.output) == states[fault]
    for a, b in itertools.combinations(states.values(), 2):
        assert not CrashComparer(a, b).is_similar(), (a, b)


def test_minimised_case_keeps_its_state(engine, tmp_path, plant):
    plant("elu_hundred_ulps")
    (crash,) = run(engine, tmp_path, 200, "--ops=core", "-seed=1").crashes
    small = tmp_path / "clusterfuzz-testcase-minimized-fuzz_ops-1"
    engine.minimize_testcase(TARGET, LIMITS, crash.input_path, str(small), 60)
    assert small.stat().st_size < os.path.getsize(crash.input_path)
    assert state_of(engine.reproduce(TARGET, str(small), LIMITS, 60).output) == state_of(
        crash.stacktrace
    )
    (RUNNER / small.name).write_bytes(small.read_bytes())
