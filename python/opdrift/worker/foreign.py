"""Hands a program, as data and NumPy arrays, to a framework that is not torch."""

from __future__ import annotations

from typing import Any

from .errors import Errors
from .program import Call, DType, Node, Parts, Program, Tensor, Value
from .runner import Runner
from .source import names, obtain, quoted
from .tensors import from_numpy, to_numpy


def spelt_out(program: Program) -> str:
    """The program's members, as keyword arguments."""

    def plain(value: Any) -> str:
        if hasattr(value, "_fields"):
            members = names(f"{key}={plain(getattr(value, key))}" for key in value._fields)
            return f"{type(value).__name__}({members})"
        if isinstance(value, dict):
            return "{" + names(f"{plain(k)}: {plain(v)}" for k, v in value.items()) + "}"
        if isinstance(value, (list, tuple)):
            items = "".join(plain(item) + ", " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        return f'float("{value}")' if isinstance(value, float) else repr(value)

    members = ("inputs", "cotangents", "nodes", "outputs", "leaves")
    return names(f"{name}={plain(getattr(program, name))}" for name in members)


class ForeignRunner(Runner):
    def run(self, program: Program, data: memoryview, with_witness: bool) -> None:
        self.channel.errors = Errors.UNSUPPORTED
        arrays = [to_numpy(x, buffer, data) for x, buffer in program.given()]
        if "" not in self.kept:
            self.enter("", self.errors_of_compiling())
            self.kept[""] = self.adapter.call(self.adapter.backend, program, arrays)
        self.enter("")
        results = self.kept[""](*arrays)
        roles = [
            *(("result", y) for y in program.outputs),
            *(("gradient", x) for x in program.leaves),
        ]
        if not isinstance(results, (list, tuple)) or len(results) != len(roles):
            wanted = f"{len(program.outputs)} outputs and then {len(program.leaves)} gradients"
            advice = "; with no backward pass, set `gradients = False`" if program.leaves else ""
            raise TypeError(f"the compiled function must return a list of {wanted}{advice}")
        for (role, value), array in zip(roles, results):
            if array is not None:
                self.channel.add(role, value.node, from_numpy(array))
        self.channel.send_stage("", gradients=self.adapter.gradients)

    def reproducer(self, program: Program, stage: str) -> tuple[str, str]:
        given = names(value for value, _ in program.given())
        if "source" in self.adapter.names:
            text: str = self.adapter.call(self.adapter.names["source"], program)
        else:
            lines, call = obtain(self.adapter, "", "program", f"[{given}]")
            kinds = "\n".join(map(quoted, (Tensor, Parts, DType, Value, Call, Node)))
            text = (
                "import math\nfrom types import SimpleNamespace\n"
                "from typing import NamedTuple\n\n"
                f"{kinds}\nprogram = SimpleNamespace({spelt_out(program)})\n"
                f"{lines}compiled = {call}\n"
            )
        count, most = len(program.outputs), len(program.outputs) + len(program.leaves)
        return f"\n{text}\n", (
            f"results = [r if r is None else np.asarray(r) for r in compiled({given})]\n"
            f"assert len(results) == {most}, len(results)\n"
            f"outputs, grads = results[:{count}], results[{count}:]\n"
        )
