"""Exports a program to ONNX, and runs the model on a backend."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

from .compiled import EAGER, FunctionRunner
from .errors import Errors
from .program import Program
from .source import model_source, names, obtain, quoted
from .tensors import from_numpy

EXPORTER = "exporter"
RUNTIME = "runtime"


def export(model: Any, inputs: dict[str, Any], path: str) -> list[str]:
    import onnx
    import torch

    class Model(torch.nn.Module):
        def forward(self, *tensors: Any) -> Any:
            return model(*tensors)

    tensors = tuple(inputs.values())
    torch.onnx.export(Model().eval(), tensors, path, input_names=list(inputs), verbose=False)
    onnx.checker.check_model(path, full_check=True)
    return [each.name for each in onnx.load(path).graph.input]


@functools.cache
def keep_translation_table() -> None:
    """The exporter builds the same table for each model, which takes most of its time."""
    with contextlib.suppress(ImportError, AttributeError):  # It is private, and came with 2.5.
        from torch.onnx._internal.exporter._registration import ONNXRegistry

        ONNXRegistry.from_torchlib = staticmethod(functools.cache(ONNXRegistry.from_torchlib))


def suits_evaluator(path: str) -> bool:
    """ONNX's evaluator shifts the windows of a pool with ceil_mode, and IREE has the same fault."""
    import onnx

    attributes = (each for node in onnx.load(path).graph.node for each in node.attribute)
    return not any(each.name == "ceil_mode" and each.i for each in attributes)


class OnnxRunner(FunctionRunner):
    def report_arrays(self, program: Program, outputs: Any) -> None:
        for value, output in zip(program.outputs, outputs):
            self.channel.add("result", value.node, from_numpy(output))

    def run(self, program: Program, data: memoryview, with_witness: bool) -> None:
        if any(value.dtype == "bfloat16" for value in [*program.inputs, *program.outputs]):
            raise NotImplementedError("NumPy cannot carry bfloat16")
        tensors = self.run_eagerly(program, data)
        inputs = {x.name: tensors[x.name] for x in program.inputs}
        path = os.path.join(self.folder, "model.onnx")
        if EXPORTER not in self.kept:
            self.enter(EXPORTER)
            keep_translation_table()
            self.kept[EXPORTER] = export(self.kept["model"], inputs, path)
        feeds = {name: inputs[name].detach().cpu().numpy().copy() for name in self.kept[EXPORTER]}
        if RUNTIME not in self.kept:
            self.enter(RUNTIME, self.errors_of_compiling())
            self.kept[RUNTIME] = self.adapter.call(self.adapter.backend, path, feeds)
        self.enter(RUNTIME)
        outputs = self.kept[RUNTIME](feeds)
        self.report_arrays(program, [] if outputs is None else outputs)
        self.channel.send_stage(RUNTIME, gradients=False, ran_nothing=outputs is None)
        if with_witness and suits_evaluator(path):
            self.enter(EXPORTER, Errors.IGNORED)
            import onnx.reference

            self.report_arrays(program, onnx.reference.ReferenceEvaluator(path).run(None, feeds))
            self.channel.send_stage(EXPORTER, "witness")

    def reproducer(self, program: Program, stage: str) -> tuple[str, str]:
        """Only the runtime's values are judged, whoever is to blame for them."""
        if stage == EAGER:
            return super().reproducer(program, stage)
        lines, call = obtain(self.adapter, "", "path", "feeds()")
        inputs = names(f"{x.name!r}: {x}" for x in program.inputs)
        compiling = (
            f"\n{model_source(program)}\n{quoted(export)}\n{lines}\n"
            "import os\n"
            'folder = os.path.dirname(os.path.abspath(globals().get("__file__", "repro.py")))\n'
            'path = os.path.join(folder, "model.onnx")\n'
            f"inputs = lambda: {{{inputs}}}\n"
            "used = export(model, inputs(), path)\n"
            "feeds = lambda: {k: inputs()[k].detach().cpu().numpy().copy() for k in used}\n"
            f"compiled = {call}\n"
        )
        return compiling, "outputs = [torch.as_tensor(each) for each in compiled(feeds()) or []]\n"
