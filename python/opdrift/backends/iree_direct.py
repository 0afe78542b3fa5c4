"""IREE's compiler and runtime for the CPU, on an ONNX model that opdrift writes itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opdrift import to_onnx
from opdrift.worker.adapter import NUMPY_DTYPES

if TYPE_CHECKING:
    from opdrift.worker.program import Program

label = "IREE"
takes = "program"
requires = ["iree", "onnx"]
operators = ",".join(to_onnx.TRANSLATIONS)
dtypes = NUMPY_DTYPES.replace("f64,", "")  # IREE's own default is to demote float64.
gradients = False
rounds = 1
batch_size = 16
compile_slowdown = 2


def start(device: str) -> None:
    import iree.compiler
    import iree.runtime  # noqa: F401

    assert device == "cpu", "it runs on the cpu"


def compile_with_iree(model: Any) -> Any:
    import subprocess

    import iree.runtime
    import numpy
    import onnx
    from iree.compiler import ir
    from iree.compiler.extras import onnx_importer
    from iree.compiler.tools.binaries import find_tool

    # The importer reads float16 only as raw bytes.
    for value in (each.attribute[0].t for each in model.graph.node if each.op_type == "Constant"):
        value.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(value)))
    info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))
    module = info.create_module(context=ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    flags = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-input-demote-f64-to-f32=false",
        "--mlir-disable-threading",
    ]
    command = [find_tool("iree-compile"), "-", *flags]
    made = subprocess.run(command, input=str(module).encode(), capture_output=True, check=False)
    if made.returncode > 0:
        text = made.stderr.decode(errors="replace")
        gist = text[text.find("error: ") :].partition("\n")[0][:400]
        is_lacking = "failed to legalize operation" in gist
        raise NotImplementedError(gist) if is_lacking else RuntimeError(gist)
    made.check_returncode()
    loaded = iree.runtime.load_vm_flatbuffer(made.stdout, driver="local-sync")
    # IREE's integers have no sign. They come back as signed, or as the input that they are.
    signs = {onnx.TensorProto.UINT8: "u1", onnx.TensorProto.INT8: "i1"}
    types = [each.type.tensor_type.elem_type for each in model.graph.output]

    def run(*arrays: Any) -> Any:
        results = loaded[model.graph.name](*arrays)
        copies = map(numpy.array, results if len(types) > 1 else [results])
        return [x.view(signs.get(t, x.dtype)) for x, t in zip(copies, types)]

    return run


def source(program: Program) -> str:
    return f"{to_onnx.source(program, compile_with_iree)}compiled = compile_with_iree(model)\n"


def backend(program: Program, inputs: Any) -> Any:
    return compile_with_iree(to_onnx.checked_model(program))
