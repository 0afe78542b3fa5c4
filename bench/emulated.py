"""The speed of the emulated CUDA device, and how much of the kernels a campaign reaches."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from runner import Bench

BACKENDS = "--backends=cpu,cuda:emulated"
PROGRAMS = 20000


def emulated_speed(bench: Bench) -> bool:
    """Judged programs a CPU-second on cpu and cuda:emulated, and the peak memory."""
    rates = []
    for seed in range(1, bench.seeds + 1):
        run = bench.fuzz(BACKENDS, f"-seed={seed}", f"-runs={PROGRAMS}", "-rss_limit_mb=2560")
        if run.tokens:
            raise SystemExit(run.log[run.log.rfind("\nFinding") :])
        rates.append(run.stats["programs"] / run.cpu_seconds)
        megabytes = re.findall(r"rss: (\d+)Mb", run.log)[-1]
        print(
            f"Seed {seed}: {run.stats['programs']} programs of --ops=core judged, "
            f"{rates[-1]:.0f} a CPU-second with start-up, in {megabytes} MB",
            flush=True,
        )
    print(f"In the median, {statistics.median(rates):.0f} a CPU-second.")
    return True


def emulated_coverage(bench: Bench) -> bool:
    """The kernels' lines that --seconds from an empty corpus reach, with and without guidance."""

    def listing(feedback: str) -> str:
        with tempfile.TemporaryDirectory() as out:
            flags = [BACKENDS, f"--feedback={feedback}", f"--time={bench.seconds}", "--ops=core"]
            command = [f"{bench.bin}/opdrift", "fuzz", *flags, "--jobs=1", "--seed=1", "--out", out]
            subprocess.run(command, capture_output=True, check=False)
            corpus = Path(out, "corpus")
            return subprocess.check_output([bench.bin / "opdrift", "coverage", corpus], text=True)

    feedbacks = ["kernels", "semantic"]
    for feedback, text in zip(feedbacks, bench.each(listing, feedbacks)):
        print(f"With --feedback={feedback}:\n{text}")
    return True
