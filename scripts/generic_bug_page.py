"""Writes docs/generic-bugs.md from oracles/known/generic.json."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MOST_NAMES = 8

INTRODUCTION = """# Bugs found by the generic tier

[The generic tier](generic-operators.md) has found these {count} faults, which are built-in
[known issues](known-issues.md). Those of `cuda` are in PyTorch 2.6.0's kernels on the emulator, and
have not yet been run on a GPU. The others are in 2.14.1, unless their row names a release.
`scripts/generic_bug_page.py` writes this page.

The causes are model-labelled: a language model confirmed the faults in Python where it could, and
read PyTorch's source for most causes. The others are inferred from behaviour. It searched the
tracker for those of 2.14.1, and {reported} have an upstream report. "None found"
does not mean that there is none. For a report that can be filed, save a fault's program from
below the table, and run `opdrift report FILE --known=off --out DIR`.

| Fault | Found on | Operators | Kinds | Cause | Upstream |
| --- | --- | --- | --- | --- | --- |
"""


def row_of(issue: Any) -> str:
    operators = [issue["op"]] if isinstance(issue["op"], str) else issue["op"]
    more = f" and {len(operators) - MOST_NAMES} more" if len(operators) > MOST_NAMES else ""
    address, last = issue.get("upstream", ""), issue.get("last_release")
    cells = [
        f"[{issue['id']}](#{issue['id']})" + (" (disputed)" if issue.get("disputed") else ""),
        f"`{issue['backends'][0]}`" + (f", up to {last}" if last else ""),
        ", ".join(f"`{name}`" for name in operators[:MOST_NAMES]) + more,
        ", ".join(issue["kinds"]),
        issue["cause"],
        f"[{address.rsplit('/', 1)[-1]}]({address})" if address else "None found",
    ]
    return f"| {' | '.join(cells)} |\n"


def section_of(issue: Any) -> str:
    return "\n".join([f"\n## {issue['id']}\n", "```text", *issue["program"], "```\n"])


def main() -> None:
    issues = json.loads((ROOT / "oracles/known/generic.json").read_text())["issues"]
    reported = sum("upstream" in issue for issue in issues)
    issues.sort(key=lambda issue: issue["id"])
    rows = [*map(row_of, issues), *(section_of(each) for each in issues if "program" in each)]
    head = INTRODUCTION.format(count=len(issues), reported=reported)
    (ROOT / "docs/generic-bugs.md").write_text(head + "".join(rows))


if __name__ == "__main__":
    main()
