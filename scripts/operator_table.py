"""Rewrites the table of operators in docs/operators.md.

python3 scripts/operator_table.py "$(./dev build)"
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/operators.md"


def table_of(build: str) -> str:
    families = defaultdict(list)
    for op in json.loads(subprocess.check_output([f"{build}/opdrift", "ops", "--json"])):
        if op["reference"]:
            families[op["family"]].append(f"**{op['name']}**" if op["core"] else op["name"])
    rows = [f"| `{family}` | {', '.join(names)} |" for family, names in sorted(families.items())]
    return "\n".join(["| Family | Operators |", "| --- | --- |", *rows]) + "\n"


if __name__ == "__main__":
    table = table_of(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
    PAGE.write_text(re.sub(r"\| Family .*\n(\|.*\n)+", table, PAGE.read_text()))
