"""A long run on the stock library."""

import re

from runner import Bench


def soak(bench: Bench) -> bool:
    """The stock library: findings, speed, memory and the share that is not comparable."""

    def measure(seed: int) -> bool:
        run = bench.fuzz(f"-seed={seed}", f"-max_total_time={bench.seconds}")
        log, stats = run.log, run.stats
        if run.tokens or stats is None:
            print(f"seed {seed}:", log[log.rfind("\nFinding") :], flush=True)
            return False
        operators = stats["operators"]
        shares = {name: op["not_comparable"] / op["comparisons"] for name, op in operators.items()}
        blindest = max(shares, key=lambda name: shares[name])
        excused = sum(op["not_comparable"] for op in operators.values())
        compared = sum(op["comparisons"] for op in operators.values())
        memory = [
            (int(n), rss) for n, rss in re.findall(r"^#(\d+).* rss: (\d+)Mb", log, re.MULTILINE)
        ]
        marks = [next(rss for n, rss in memory if n >= memory[-1][0] * q / 4) for q in range(1, 5)]
        print(
            f"seed {seed}: no finding in {stats['programs']} programs, "
            f"{stats['programs'] / bench.seconds:.0f} a second; "
            f"not comparable {excused / compared:.2%}, "
            f"at most {shares[blindest]:.2%} ({blindest}); "
            f"peak MB at each quarter: {', '.join(marks)}",
            flush=True,
        )
        return True

    return all(bench.each(measure, range(1, bench.seeds + 1)))
