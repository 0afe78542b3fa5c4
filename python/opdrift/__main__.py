"""The opdrift command of the wheel. All but `check` is the work of the compiled tool."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def main() -> None:
    if sys.argv[1:2] == ["check"]:
        from opdrift import check_command

        sys.exit(check_command.main(sys.argv[2:]))
    tool = str(Path(__file__).parent / "bin/opdrift")
    os.execve(tool, [tool, *sys.argv[1:]], {**os.environ, "OPDRIFT_PYTHON": sys.executable})


if __name__ == "__main__":
    main()
