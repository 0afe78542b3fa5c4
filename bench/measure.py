"""The long measurements behind docs/measurements.md."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from bindings import bindings
from breadth import reach, speed_over_all
from compilers import compilers
from emulated import emulated_coverage, emulated_speed
from fusions import fusions
from kernel_faults import kernel_faults
from python_module import check_speed, own_kernels, own_model
from reports import reports
from runner import Bench
from search import feedback, planted, planted_among_all
from soak import soak
from speed import scaling, speed

MEASUREMENTS: dict[str, Callable[[Bench], bool]] = {
    "speed": speed,
    "speed-over-all": speed_over_all,
    "bindings": bindings,
    "compilers": compilers,
    "fusions": fusions,
    "reach": reach,
    "scaling": scaling,
    "planted": planted,
    "planted-among-all": planted_among_all,
    "feedback": feedback,
    "soak": soak,
    "reports": reports,
    "check-speed": check_speed,
    "own-kernels": own_kernels,
    "own-model": own_model,
}
# With --emulated-cuda, these take their place.
EMULATED: dict[str, Callable[[Bench], bool]] = {
    "speed": emulated_speed,
    "feedback": emulated_coverage,
    "planted": kernel_faults,
}


def main() -> int:
    measurements = EMULATED if "--emulated" in sys.argv else MEASUREMENTS
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description="\n".join(f"{name}: {run.__doc__}" for name, run in measurements.items()),
    )
    parser.add_argument("what", nargs="?", choices=measurements, default="speed")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--emulated", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=600, help="the length of a soak")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", default="", help="a pattern for the names of faults or compilers")
    options = parser.parse_args()
    bench = Bench(options.bin.resolve(), options.seeds, options.seconds, options.jobs, options.only)
    return 0 if measurements[options.what](bench) else 1


if __name__ == "__main__":
    raise SystemExit(main())
