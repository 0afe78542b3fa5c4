"""Plants the fault that OPDRIFT_PLANT_PYTHON names in a real framework, as Python starts."""

import atexit
import importlib
import inspect
import os
import signal
import sys
import time


def wrap(owner, name, change):
    """Has `change(result, *arguments)` answer in place of the function."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: change(original(*args, **kwargs), *args))


def in_elu(effect):
    import torch

    wrap(torch.nn.functional, "elu", lambda y, *_: (effect(), y)[1])


def elu_drifts():
    import torch

    wrap(torch.nn.functional, "elu", lambda y, *_: y + y.detach() / 1000 if y.numel() > 16 else y)


def hardswish_is_not_implemented():
    import torch

    def refuse(*_, **__):
        raise NotImplementedError("not implemented on this build")

    torch.nn.functional.hardswish = torch.ops.aten.hardswish_ = torch.ops.aten.hardswish = refuse


def elu_is_killed_once():
    def kill():
        if not os.path.exists(os.environ["OPDRIFT_MARK"]):
            os.mkdir(os.environ["OPDRIFT_MARK"])
            os.kill(os.getpid(), signal.SIGKILL)

    in_elu(kill)


def halves_are_rounded_at_once():
    """As torch 2.16 does it, with no step through float32."""
    import numpy
    import torch

    tensor = torch.tensor
    torch.tensor = lambda data, **options: tensor(
        numpy.array(data, numpy.float16) if options.get("dtype") == torch.float16 else data,
        **options,
    )


def query_leaks():
    import torch

    kept = []
    wrap(torch.Tensor, "element_size", lambda size, tensor: (kept.append(tensor), size)[1])


def elu_aborts():
    in_elu(os.abort)


def elu_hangs():
    in_elu(lambda: time.sleep(1000))


def elu_sends_rubbish():
    in_elu(lambda: os.write(int(sys.argv[1]), b"\3\0\0\0\0\0\0\0{{{"))


def elu_prints():
    in_elu(lambda: os.write(1, b"\xff\0 noise\n"))


def elu_spoils_exit():
    in_elu(lambda: atexit.register(os.abort))


def optimised_elu_drifts():
    import torch

    def spoil(scripted, function):
        if "F.elu" not in inspect.getsource(function):
            return scripted
        factors = iter([1, 1])
        return lambda *inputs: [y * next(factors, 1.01) for y in scripted(*inputs)]

    wrap(torch.jit, "script", spoil)


def inductor_lowers_relu_as_abs():
    import torch
    from torch._inductor.lowering import lowerings

    lowerings[torch.ops.aten.relu.default] = lowerings[torch.ops.aten.abs.default]


def relu_as_abs(source):
    import onnx

    model = onnx.load_from_string(source) if isinstance(source, bytes) else onnx.load(source)
    for node in model.graph.node:
        node.op_type = "Abs" if node.op_type == "Relu" else node.op_type
    return model.SerializeToString()


def exporter_writes_relu_as_abs():
    import pathlib

    import torch.onnx

    wrap(
        torch.onnx,
        "export",
        lambda _, *args: pathlib.Path(args[2]).write_bytes(relu_as_abs(args[2])),
    )


def runtime_runs_relu_as_abs():
    # A conda torch needs its own libstdc++, so it has to be loaded first.
    importlib.import_module("torch")
    import onnxruntime

    session = onnxruntime.InferenceSession
    onnxruntime.InferenceSession = lambda path, *args, **kw: session(relu_as_abs(path), *args, **kw)


def runtime_and_evaluator_are_wrong_apart():
    runtime_runs_relu_as_abs()
    import onnx.reference

    wrap(onnx.reference.ReferenceEvaluator, "run", lambda ys, *_: [y + 100 for y in ys])


def runtime_spoils_results():
    import onnxruntime

    wrap(onnxruntime.InferenceSession, "run", lambda ys, *_: [y + y / 10 for y in ys])


def iree_spoils_results():
    import iree.runtime
    import numpy as np

    def wrong(result):
        return ~result if result.dtype == bool else result * np.float16(1.1)

    def spoil(module, *_):
        return {"program": lambda *inputs: wrong(np.array(module["program"](*inputs)))}

    wrap(iree.runtime, "load_vm_flatbuffer", spoil)


def jittor_elu_drifts():
    os.environ.update(use_mkl="0", use_mpi="0", nvcc_path="")
    import jittor.nn

    wrap(jittor.nn, "elu", lambda y, *_: y * 1.01)


# A framework's own helper processes stay as they are.
is_ours = len(sys.orig_argv) > 1 and sys.orig_argv[1].endswith(("repro.py", *"0123456789"))
if is_ours and (fault := os.environ.get("OPDRIFT_PLANT_PYTHON")):
    globals()[fault]()
