"""opdrift.check and opdrift.check_model, from the installed wheel. ./dev bench runs this file."""

from __future__ import annotations

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

import opdrift
import torch
from own_kernels import CASES

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
START = """
import time, torch
start = time.perf_counter()
import opdrift
opdrift.check(torch.sin, torch.randn(4, 64), like=torch.sin, calls=5)
print(time.perf_counter() - start)
"""


def speed() -> bool:
    start = statistics.median(
        float(subprocess.check_output([sys.executable, "-c", START])) for _ in range(3)
    )
    case = CASES["rms_norm_in_float32"]
    summary = opdrift.check(case.kernel, *case.example(), like=case.like, seed=1)
    print(
        f"check judges {summary.compared / summary.seconds:.0f} calls of an RMS norm a "
        "second, with gradients."
    )
    print(f"After torch's import, it has judged its first five calls in {start:.2f} s.")
    return True


def kernels(seeds: int) -> bool:
    wrong = 0
    for name, case in CASES.items():
        outcomes = []
        for seed in range(1, seeds + 1):
            torch.manual_seed(seed)
            os.environ["OPDRIFT_FAILURES"] = f"failures-{seed}"
            start = time.monotonic()
            try:
                opdrift.check(case.kernel, *case.example(), like=case.like, seed=seed)
                outcomes.append("passes")
            except opdrift.Mismatch:
                outcomes.append(f"fails in {time.monotonic() - start:.1f} s")
            wrong += (outcomes[-1] == "passes") != (case.says is None)
        print(
            f"{'sound ' if case.says is None else 'faulty'} {name:36} {', '.join(outcomes)}",
            flush=True,
        )
    print(f"{wrong} of {seeds * len(CASES)} checks gave the wrong answer.")
    return wrong == 0


def model() -> bool:
    from transformers import AutoModel, AutoTokenizer

    encoder = AutoModel.from_pretrained(MODEL).eval()
    sentences = ["Two runs of one model give different numbers.", "Which of them is wrong?"]
    batch = AutoTokenizer.from_pretrained(MODEL)(sentences, padding=True, return_tensors="pt")
    print(f"{MODEL} has {sum(each.numel() for each in encoder.parameters()):,} parameters.")
    print(opdrift.check_model(encoder, seed=1, **batch).headline())
    library = torch.library.Library("aten", "IMPL")
    library.impl("gelu", lambda x, approximate="none": x * torch.sigmoid(1.702 * x), "CPU")
    try:
        opdrift.check_model(encoder, seed=1, **batch)
    except opdrift.Mismatch as mismatch:
        print(f"With a sigmoid in place of gelu: {str(mismatch).splitlines()[0]}")
        print(f"It took at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB.")
        return True
    print("The planted fault was missed.")
    return False


if __name__ == "__main__":
    what, seeds = sys.argv[1], int(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        sys.exit(
            not (kernels(seeds) if what == "kernels" else model() if what == "model" else speed())
        )
