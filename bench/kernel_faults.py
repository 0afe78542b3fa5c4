"""Plants one-line faults in a copy of PyTorch's CUDA source, and times a blind campaign."""

import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from emulated import BACKENDS
from runner import Bench

DEV = Path(__file__).resolve().parents[1] / "dev"
MOST_SECONDS = 300


class KernelFault(NamedTuple):
    kind: str
    place: str
    sound: str
    faulty: str
    signature: str  # A pattern, as some faults show in more than one way.


# fmt: off
FAULTS = [
    KernelFault("missing barrier", "Loss.cu:258", "__syncthreads();", "", "race:cross_entropy"),
    KernelFault("missing atomic", "AdaptiveMaxPooling2d.cu:196", "gpuAtomicAddNoReturn(&(",
                "[](T* p, T v) { *p += v; }(&(", "race:adaptive_max_pool2d"),
    KernelFault("stray read", "AveragePool2d.cu:52", "height)", "height + 1)", "crash:avg_pool2d"),
    KernelFault("stray write", "UpSampleNearest2d.cu:55", "w2 >=", "w2 >",
                "crash:upsample_nearest2d"),
    KernelFault("short shared memory", "DilatedMaxPool2d.cu:519", "(accscalar_t)", "(scalar_t)",
                "crash:max_pool2d"),
    KernelFault("unwritten memory", "UpSampleBilinear2d.cu:388", "grad_input.zero_();", "",
                "gradient:upsample_bilinear2d"),
    KernelFault("short grid", "UpSampleBicubic2d.cu:208", "max_threads)", "2 * max_threads)",
                "output:upsample_bicubic2d"),
    KernelFault("misaligned vector", "SoftMax.cu:867", "can_use_smem &=", "(void)",
                "crash:(log_)?softmax"),
    KernelFault("wrong formula", "ActivationEluKernel.cu:75", "bop * negiptcoef", "bop * poscoef",
                "gradient:elu"),
    KernelFault("sum in half", "AdaptiveAveragePooling.cu:93", "opmath_t sum", "scalar_t sum",
                "output:adaptive_avg_pool2d"),
    KernelFault("dropped NaN", "TensorCompare.cu:67", "if (", "if (false && ", "output:relu"),
    KernelFault("float for double", "UnaryGeometricAcoshKernel.cu:51", "(a)", "(float(a))",
                "output:acosh"),
]
# fmt: on


def plant(fault: KernelFault, source: Path) -> None:
    name, number = fault.place.split(":")
    path = source / "aten/src/ATen/native/cuda" / name
    lines = path.read_text().split("\n")
    line = lines[int(number) - 1]
    if fault.sound not in line:
        raise SystemExit(f"{fault.place} does not hold '{fault.sound}'")
    lines[int(number) - 1] = line.replace(fault.sound, fault.faulty, 1)
    path.write_text("\n".join(lines))


def seconds_to_report(bench: Bench, out: Path, seed: int) -> dict[KernelFault, float]:
    flags = [BACKENDS, f"--time={MOST_SECONDS}", "--jobs=1", f"--seed={seed}", f"--out={out}"]
    found: dict[KernelFault, float] = {}
    start = time.monotonic()
    command = [str(bench.bin / "opdrift"), "fuzz", "--ops=core", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as campaign:
        assert campaign.stderr is not None
        for line in campaign.stderr:
            for fault in FAULTS:
                if fault not in found and re.search(f"new finding {fault.signature}:cuda", line):
                    found[fault] = time.monotonic() - start
                    if len(found) == len(FAULTS):
                        campaign.send_signal(signal.SIGINT)
    return found


def kernel_faults(bench: Bench) -> bool:
    """Seconds until each of a dozen faults, planted together in the CUDA source, is reported."""
    stock = subprocess.check_output([DEV, "torch-source"], text=True).splitlines()[-1]
    finds_all = True
    with tempfile.TemporaryDirectory() as work:
        source = Path(shutil.copytree(stock, Path(work, "source")))
        for fault in FAULTS:
            plant(fault, source)
        try:
            subprocess.run([DEV, "build", "--torch-source", source], check=True)
            for seed in range(1, bench.seeds + 1):
                found = seconds_to_report(bench, Path(work, str(seed)), seed)
                finds_all = finds_all and len(found) == len(FAULTS)
                for fault in FAULTS:
                    when = f"{found[fault]:.0f} s" if fault in found else "missed"
                    print(f"Seed {seed}: {fault.kind:20} {fault.place:34} {when}", flush=True)
        finally:
            subprocess.run([DEV, "build", "--emulated-cuda"], check=True)
    return finds_all
