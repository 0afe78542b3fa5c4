"""Runs each script that a line of input names in a child, and prints its status."""

import os
import runpy
import sys
import traceback

import torch  # noqa: F401  Importing it takes far longer than any script.

for line in sys.stdin:
    if os.fork() == 0:
        os.dup2(2, 1)
        sys.argv = [line.strip()]
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    print(os.wait()[1], flush=True)
