"""How soon faults are found, and what feedback adds to that."""

import statistics

from runner import Bench, Fault

LIMIT = 60
FEEDBACKS = ("blind", "semantic")


def times_to_find(bench: Bench, fault: Fault, *flags: str) -> tuple[list[float], list[str]]:
    """The seconds under each seed, and what went wrong."""
    times, wrong = [], []
    for seed in range(1, bench.seeds + 1):
        limits = f"-seed={seed}", f"-max_total_time={LIMIT}"
        run = bench.fuzz(*limits, *flags, plant=fault.name, cuda=fault.cuda)
        # CPU time is the same on a busy machine, but would leave out the wait for a hang.
        times.append(run.seconds if fault.signature.startswith("hang") else run.cpu_seconds)
        if run.tokens != [fault.signature] and not run.needs_the_fault:
            wrong.append(f"seed {seed}: {run.tokens or 'missed'}")
    return times, wrong


def describe(times: list[float]) -> str:
    return f"median {statistics.median(times):5.1f} s  worst {max(times):5.1f} s"


def planted(bench: Bench, *flags: str, listings: tuple[str, ...] = ("list",)) -> bool:
    """Seconds to find each planted fault from an empty corpus, start-up included."""

    def measure(fault: Fault) -> tuple[list[float], list[str]]:
        times, wrong = times_to_find(bench, fault, *flags)
        print(f"{fault.name:42}{fault.signature:36}{describe(times)}", *wrong, flush=True)
        return times, wrong

    results = bench.each(measure, [fault for each in listings for fault in bench.faults(each)])
    print("Of the faults' medians:", describe([statistics.median(times) for times, _ in results]))
    return not any(wrong for _, wrong in results)


def planted_among_all(bench: Bench) -> bool:
    """The same in a default run, which shares its time among all operators."""
    return planted(bench, "--ops=all", listings=("list", "list-families"))


def compare(bench: Bench, title: str, faults: list[Fault]) -> None:
    def measure(fault: Fault) -> list[list[float]]:
        results = [times_to_find(bench, fault, f"--feedback={name}") for name in FEEDBACKS]
        cells = [f"{describe(times)} {len(wrong)} missed" for times, wrong in results]
        print(f"{fault.name:42}", *cells, sep=" | ", flush=True)
        return [times for times, _ in results]

    columns = zip(*bench.each(measure, faults))
    means = [statistics.geometric_mean(t for times in runs for t in times) for runs in columns]
    print(f"{title + ', geometric mean':42}", *(f"{mean:36.2f} s" for mean in means), sep=" | ")


def feedback(bench: Bench) -> bool:
    """Blind and semantic feedback: seconds to find faults."""
    print(f"{'':42}", *(f"{name:38}" for name in FEEDBACKS), sep=" | ")
    compare(bench, "Deep faults", bench.faults("list-deep"))
    # The simulated device and the wait for a hang would hide the difference.
    plain = [f for f in bench.faults() if not f.cuda and not f.signature.startswith("hang")]
    compare(bench, "Other faults", plain)
    return True
