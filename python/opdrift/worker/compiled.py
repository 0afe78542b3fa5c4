"""Runs a program as one Python function: eagerly, and then as a backend has compiled it."""

from __future__ import annotations

from typing import Any

from .errors import Errors
from .program import Program
from .runner import Runner
from .source import define_model, model_source, names, node_that_raised, obtain
from .tensors import from_torch

EAGER = "eager"
NO_GRAD = "no_grad"


class FunctionRunner(Runner):
    """For a backend that takes the function itself."""

    def compile(self, backend: Any, model: Any, inputs: tuple[Any, ...]) -> Any:
        return self.adapter.call(backend, model, inputs)

    def compiling_lines(self, inputs: str, variant: str) -> str:
        lines, call = obtain(self.adapter, variant, "model", inputs)
        return f"{lines}\ncompiled = {call}\n"

    def call(
        self, function: Any, program: Program, tensors: dict[str, Any], with_gradients: bool
    ) -> tuple[Any, Any]:
        import torch

        outputs = function(*(tensors[x.name] for x in program.inputs))
        if not with_gradients or not program.leaves:
            return outputs, ()
        return outputs, torch.autograd.grad(
            [outputs[program.outputs.index(y)] for y in program.cotangents],
            [tensors[leaf.name] for leaf in program.leaves],
            [tensors[cotangent.name] for cotangent in program.cotangents.values()],
            allow_unused=True,
        )

    def report(self, program: Program, outputs: Any, gradients: Any) -> None:
        for value, output in zip(program.outputs, outputs):
            if output is not None:
                self.channel.add("result", value.node, from_torch(output))
        for leaf, gradient in zip(program.leaves, gradients):
            if gradient is not None:
                self.channel.add("gradient", leaf.node, from_torch(gradient))

    def run_eagerly(self, program: Program, data: memoryview) -> Any:
        """Returns the inputs and the cotangents, by name."""
        tensors = self.torch_tensors(program, data)
        if "model" not in self.kept:
            self.kept["model"] = define_model(model_source(program))
        self.enter(EAGER, Errors.UNSUPPORTED)
        try:
            results = self.call(self.kept["model"], program, tensors, with_gradients=True)
        except Exception as error:
            self.channel.enter(Errors.UNSUPPORTED, node_that_raised(program, error), EAGER)
            raise
        self.report(program, *results)
        self.channel.send_stage(EAGER, "eager")
        return tensors

    def run_stage(self, stage: str, function: Any, program: Program, tensors: Any) -> None:
        self.enter(stage)
        for _ in range(self.adapter.calls):
            results = self.call(function, program, tensors, stage != NO_GRAD)
        self.report(program, *results)
        self.channel.send_stage(stage, gradients=self.adapter.gradients and stage != NO_GRAD)

    def run(self, program: Program, data: memoryview, with_witness: bool) -> None:
        import torch

        tensors = self.run_eagerly(program, data)
        inputs = tuple(tensors[x.name] for x in program.inputs)
        for stage, backend in self.adapter.variants.items():
            if stage not in self.kept:
                self.enter(stage, self.errors_of_compiling())
                self.kept[stage] = self.compile(backend, self.kept["model"], inputs)
            self.run_stage(stage, self.kept[stage], program, tensors)
            if not stage and program.leaves and self.adapter.runs_without_grad:
                with torch.no_grad():
                    self.run_stage(NO_GRAD, self.kept[stage], program, tensors)

    def calling_lines(self, function: str, program: Program, with_gradients: bool) -> list[str]:
        lines = [f"outputs = {function}({names(program.inputs)})"]
        if with_gradients and program.leaves:
            outputs = names(f"outputs[{program.outputs.index(y)}]" for y in program.cotangents)
            lines.append(
                f"grads = torch.autograd.grad([{outputs}], [{names(program.leaves)}], "
                f"[{names(program.cotangents.values())}], allow_unused=True)"
            )
        if self.adapter.calls == 1 or function == "model":
            return lines
        return [f"for _ in range({self.adapter.calls}):", *("    " + line for line in lines)]

    def reproducer(self, program: Program, stage: str) -> tuple[str, str]:
        text = f"\n{model_source(program)}\n"
        if stage == EAGER:
            return text, "\n".join([*self.calling_lines("model", program, True), ""])
        text += self.compiling_lines(
            f"({names(program.inputs)},)", stage if stage in self.adapter.variants else ""
        )
        lines = self.calling_lines("compiled", program, True)
        if stage == NO_GRAD:
            again = self.calling_lines("compiled", program, False)
            lines += ["with torch.no_grad():", *("    " + line for line in again)]
        return text, "\n".join([*lines, ""])


class FxRunner(FunctionRunner):
    """For a backend of torch.compile."""

    def compile(self, backend: Any, model: Any, inputs: tuple[Any, ...]) -> Any:
        import torch

        torch.compiler.reset()
        return torch.compile(
            model, backend=backend, fullgraph=True, dynamic=self.adapter.dynamic or None
        )

    def compiling_lines(self, inputs: str, variant: str) -> str:
        lines, backend = obtain(self.adapter, variant)
        options = "fullgraph=True" + (", dynamic=True" if self.adapter.dynamic else "")
        return f"{lines}compiled = torch.compile(model, backend={backend}, {options})\n"
