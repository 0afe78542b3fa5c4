"""The right value of one ATen call, from a source that does not share the call's kernel."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import torch
from torch._decomp import decomposition_table

from opdrift import engine, rounding
from opdrift.allowance import as_float64
from opdrift.rounding import mapped, name_of, tensors_in

# Our operator's name where it differs, and the arguments that must be false or zero for that.
OURS = {
    "_softmax": ("softmax", ["half_to_float"]),
    "_log_softmax": ("log_softmax", ["half_to_float"]),
    "native_layer_norm": ("layer_norm", []),
    "max_pool2d_with_indices": ("max_pool2d", []),
    "convolution": ("conv{}d", ["transposed", "output_padding"]),
}


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def described(func: Any, args: Any, kwargs: Any) -> dict[str, Any] | None:
    """The call as fuzz/kernel/lift.h takes it."""
    name, unset = OURS.get(name_of(func), (name_of(func), []))
    arguments = []
    for i, spec in enumerate(func._schema.arguments):
        value = args[i] if i < len(args) else kwargs.get(spec.name, spec.default_value)
        if spec.name in unset:
            if any(value) if isinstance(value, list) else value:
                return None
            continue
        is_tensor = isinstance(value, torch.Tensor)
        items = value if isinstance(value, (list, tuple)) else [value]
        if is_tensor:
            if value.dtype not in engine.FLOATS + engine.INTEGERS or value.layout != torch.strided:
                return None
            value = {"dtype": engine.name_of(value.dtype), "shape": list(value.shape)}
        elif not (value is None or isinstance(value, (bool, str)) or all(map(is_number, items))):
            return None
        is_default = not is_tensor and spec.has_default_value() and value == spec.default_value
        arguments.append(
            {"name": spec.name, "value": value, "is_default": is_default or value is None}
        )
    rank = tensors_in(args)[0].dim() if tensors_in(args) else 0
    return {"name": name.format(rank - 2), "arguments": arguments}


def program_of(func: Any, args: Any, kwargs: Any) -> str | None:
    call = described(func, args, kwargs) if func.namespace == "aten" else None
    lifted = call and engine.ask("lift", **call)
    return lifted["program"] if lifted else None


def by_own_rule(func: Any, args: Any, kwargs: Any) -> torch.Tensor | None:
    """The first result, if the fuzzer has a float64 rule of its own for the call."""
    call = described(func, args, kwargs) if func.namespace == "aten" and not func.is_view else None
    lifted = call and engine.ask("lift", **call)
    if call is None or not lifted:
        return None
    operands = [as_float64(each) for each in tensors_in([*args, *kwargs.values()])]
    result = torch.empty(lifted["shape"], dtype=torch.float64, device="cpu")
    engine.ask("evaluate", result, *operands, **call)
    return result


def by_steps(func: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
    """PyTorch's decomposition, with each step judged in this same way."""
    steps = decomposition_table.get(func)
    if steps is None or func._schema.is_mutable or func.is_view or name_of(func) in rounding.EXACT:
        return []
    with contextlib.suppress(Exception), Independent():
        return tensors_in(steps(*args, **kwargs))
    return []


def evaluate(func: Any, args: Any, kwargs: Any) -> Any:
    """What the kernel returns, with the values of an independent source where there is one."""
    own = by_own_rule(func, args, kwargs)
    others = [own] if own is not None else by_steps(func, args, kwargs)
    result = func(*args, **kwargs)
    # A forward operator's later results are what it saves, on which implementations differ.
    count = (
        len(others) if "backward" in name_of(func) and len(others) == len(tensors_in(result)) else 1
    )
    for output, other in zip(tensors_in(result)[:count], others):
        if output.is_floating_point() and output.shape == other.shape and not func.is_view:
            output.copy_(other)
    return result


class Independent(rounding.Widening):
    def run(self, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return evaluate(func, args, kwargs)


def widened(value: Any, device: Any = "cpu") -> Any:
    """A copy, which an operator that works in place may write to."""
    if isinstance(value, torch.Tensor):
        return value.detach().to(device, rounding.widened(value.dtype), copy=True)
    return torch.device(device) if isinstance(value, torch.device) else rounding.widened(value)


class Float64:
    """An operator as `like` for `opdrift.check`."""

    def __init__(self, func: Any) -> None:
        self.func = func

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        plain = self.func(*args, **kwargs)
        right = evaluate(
            self.func, mapped(widened, args), {k: widened(v) for k, v in kwargs.items()}
        )
        return [wide.to(each.dtype) for wide, each in zip(tensors_in(right), tensors_in(plain))]
