"""Any ONNX compiler that a command line can run."""

from __future__ import annotations

from typing import Any

label = "the ONNX compiler"
takes = "onnx"
rounds = 1  # Each run compiles again.


def start(command: list[str]) -> None:
    import shutil

    assert shutil.which(command[0]), f"the program of --command, {command[0]}, was not found"


def backend(path: str, inputs: Any, command: list[str]) -> Any:
    import os
    import subprocess

    import numpy

    folder = os.path.dirname(path)
    given, made = os.path.join(folder, "inputs.npz"), os.path.join(folder, "outputs.npz")
    marks = {"{model}": path, "{inputs}": given, "{outputs}": made, "{dir}": folder}
    for mark, value in marks.items():
        command = [word.replace(mark, value) for word in command]

    def run(feeds: Any) -> Any:
        numpy.savez(given, **feeds)
        if os.path.exists(made):
            os.remove(made)
        finished = subprocess.run(command, check=False)
        if finished.returncode == 77:  # As automake skips a test.
            raise NotImplementedError("the command exited with status 77")
        finished.check_returncode()
        return list(numpy.load(made).values()) if os.path.exists(made) else None

    return run
