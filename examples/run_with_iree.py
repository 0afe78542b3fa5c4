"""Compiles an ONNX model with IREE and runs it, for the backend `command`.

    --command='python run_with_iree.py {model} {inputs} {outputs}'

It needs `pip install onnx iree-base-compiler iree-base-runtime`.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

NOT_SUPPORTED = 77
REFUSALS = ("failed to legalize", "unsupported", "Unsupported", "unimplemented", "not supported")


def call(tool: str, *arguments: object) -> None:
    """Runs one of IREE's programs, and ends as it does if it fails."""
    command = [str(Path(sys.executable).with_name(tool)), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode == 0:
        return
    print(result.stderr[:500], file=sys.stderr, flush=True)
    # IREE's Python launchers exit with 256 minus the signal.
    signal = -result.returncode % 256
    if signal < 32:
        os._exit(128 + signal)
    sys.exit(NOT_SUPPORTED if any(words in result.stderr for words in REFUSALS) else 1)


def main(model: Path, inputs: Path, outputs: Path) -> None:
    import iree.runtime
    import onnx

    source, binary = model.with_suffix(".mlir"), model.with_suffix(".vmfb")
    call("iree-import-onnx", model, "-o", source)
    call(
        "iree-compile",
        source,
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-input-demote-f64-to-f32=false",
        "-o",
        binary,
    )
    module = iree.runtime.load_vm_flatbuffer_file(str(binary), driver="local-sync")
    results = module["main_graph"](*np.load(inputs).values())
    arrays = map(np.asarray, results if isinstance(results, (tuple, list)) else [results])
    # IREE's integers have no sign. They come back as signed, or as the input that they are.
    signs = {onnx.TensorProto.UINT8: "u1", onnx.TensorProto.INT8: "i1"}
    types = [each.type.tensor_type.elem_type for each in onnx.load(model).graph.output]
    np.savez(outputs, *(x.view(signs.get(t, x.dtype)) for x, t in zip(arrays, types)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
