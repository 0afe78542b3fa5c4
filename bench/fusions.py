"""Whether a program in a batch is fused as it is alone."""

import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from runner import Bench

RECORDED_PROGRAMS = 120


def fused_kernels(log: Path) -> Counter[str]:
    return Counter(line for line in log.read_text().splitlines() if " " in line)


def fusions(bench: Bench) -> bool:
    """Inductor's kernels of two or more operators, for the same programs in batches and alone."""
    backend = f"--backends={Path(__file__).with_name('fusion_log.py')}@{bench.python()}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(FUSION_LOG=f"{folder}/batched", FUSION_BATCH_SIZE="16")
        limits = "-seed=1", f"-runs={RECORDED_PROGRAMS}"
        run = bench.fuzz(backend, "--dtypes=f32", f"--record={folder}/record", *limits)
        if run.tokens or run.stats is None:
            raise SystemExit(run.log[-2000:])
        (folder / "programs").mkdir()
        for k, text in enumerate((folder / "record").read_text().split("\nopdrift ")[1:]):
            (folder / f"programs/{k}.ops").write_text(f"opdrift {text}\n")
        os.environ.update(FUSION_LOG=f"{folder}/alone", FUSION_BATCH_SIZE="1")
        replay = [str(bench.bin / "opdrift"), "replay", backend, f"{folder}/programs"]
        subprocess.run(replay, capture_output=True, check=False)
        alone, batched = (fused_kernels(folder / each) for each in ("alone", "batched"))
    lost = alone - batched
    print(f"{run.stats['batched']} of {run.stats['programs']} programs ran in a batch.")
    print(f"Of {alone.total()} kernels that they have alone, the batches lack {lost.total()}.")
    print(*lost, sep="\n")
    return bool(alone) and not lost
