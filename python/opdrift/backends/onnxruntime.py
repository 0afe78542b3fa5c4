"""ONNX Runtime, on a model that torch has exported."""

from __future__ import annotations

from typing import Any

label = "ONNX Runtime"
takes = "onnx"
requires = ["onnxruntime"]


def start(device: str) -> None:
    """CUDA is listed as available even if it does not load, and a session then takes the CPU."""
    import onnx
    import onnxruntime  # noqa: F401

    assert device == "cpu" or device.startswith("cuda"), "it runs on cpu or cuda"
    make = onnx.helper
    x, y = (make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = make.make_graph([make.make_node("Relu", ["x"], ["y"])], "trial", [x], [y])
    model = make.make_model_gen_version(graph, opset_imports=[make.make_opsetid("", 17)])
    if device != "cpu":
        backend(model.SerializeToString(), {}, device)


def backend(path: Any, inputs: Any, device: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    on_gpu = ("CUDAExecutionProvider", {"device_id": int(device[5:] or 0), "use_tf32": 0})
    provider = ("CPUExecutionProvider", {}) if device == "cpu" else on_gpu
    session = onnxruntime.InferenceSession(path, options, providers=[provider])
    session.disable_fallback()
    assert session.get_providers()[0] == provider[0], "it needs an onnxruntime-gpu that finds CUDA"
    return lambda feeds: session.run(None, feeds)
