"""Runs torch code in float64, as it is or with the rounding errors that a kernel may make."""

from __future__ import annotations

import contextlib
import math
import random
from collections.abc import Iterator
from typing import Any, Callable

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

from opdrift.allowance import largest, roundoff

NUDGES = 6
WIDER = {
    torch.float16: torch.float64,
    torch.bfloat16: torch.float64,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A small change of an operand can change their result by much.
JUMPING = names("""floor ceil round trunc sign sgn frac fmod remainder floor_divide gt ge lt le eq
    ne argmax argmin max min sort topk kthvalue median mode searchsorted bucketize heaviside
    threshold threshold_backward amax amin max_pool2d_with_indices""")
# These copy, choose or count, and so never round.
EXACT = (JUMPING - names("fmod remainder floor_divide")) | names("""abs neg relu clamp clamp_min
    clamp_max hardtanh hardtanh_backward maximum minimum where masked_fill copy clone cat stack
    _unsafe_view index index_select gather embedding flip roll repeat tril triu constant_pad_nd
    fill zero empty empty_like empty_strided new_empty new_empty_strided zeros zeros_like new_zeros
    ones ones_like new_ones full full_like new_full scalar_tensor arange eye lift_fresh detach
    slice_backward select_backward slice_scatter select_scatter isnan isinf any all equal
    _local_scalar_dense broadcast_in_dim convert_element_type _to_copy set resize""")
# Only their result is rounded, and no sound kernel does worse.
ARITHMETIC = names("add sub rsub mul div")
SUMS = names("""sum mean nansum cumsum dot mv addmv mm bmm addmm baddbmm addbmm convolution
    convolution_backward index_add index_put scatter_add embedding_dense_backward avg_pool2d
    _adaptive_avg_pool2d trace""")
# Fused operators whose steps are written in torch._refs, which also holds the elementary ones.
COMPOSED = names("gelu mish elu softplus native_layer_norm native_group_norm logsumexp lerp")


def name_of(func: Any) -> str:
    return str(func.overloadpacket.__name__).rstrip("_")


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for each in value for tensor in tensors_in(each)]
    return [value] if isinstance(value, torch.Tensor) else []


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [mapped(change, each) for each in value]
    return change(value)


def on_read_operands(change: Callable[[Any], Any], func: Any, args: Any) -> list[Any]:
    """A batch norm writes to its running statistics, though its schema does not say so."""
    return [
        value
        if spec.alias_info is not None
        or (spec.name.startswith("running_") and value is not None and value.dtype == torch.float64)
        else mapped(change, value)
        for spec, value in zip(func._schema.arguments, args)
    ]


def is_real(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def widened(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return WIDER.get(value, value)
    if isinstance(value, torch.Tensor) and value.dtype in WIDER:
        return value.to(WIDER[value.dtype])
    return value


@contextlib.contextmanager
def default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


class Mode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first call imports torch._dynamo, which takes seconds."""
        return False


class Widening(Mode):
    """Keeps every step in float64, though the code may say `.float()` or hold float32 tensors."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = {
            name: widened(value) if name == "dtype" or not func._schema.is_mutable else value
            for name, value in (kwargs or {}).items()
        }
        return self.run(func, on_read_operands(widened, func, args), kwargs)

    def run(self, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return func(*args, **kwargs)


class Stepwise(Widening):
    """Also has attention computed in steps that can be seen."""

    def __init__(self) -> None:
        super().__init__()
        self.was_fused: list[bool] = []

    def __enter__(self) -> Any:
        self.was_fused.append(torch.backends.cuda.flash_sdp_enabled())
        torch.backends.cuda.enable_flash_sdp(False)
        return super().__enter__()

    def __exit__(self, *raised: Any) -> None:
        torch.backends.cuda.enable_flash_sdp(self.was_fused.pop())
        super().__exit__(*raised)


class Survey(Stepwise):
    """Notes what the code calls, and the shapes that it makes."""

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()
        self.shapes: set[tuple[int, ...]] = set()
        self.overwrites_by_index = False
        self.has_widened = False
        self.is_opaque = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        dtypes = [each.dtype for each in tensors_in(args)] + [(kwargs or {}).get("dtype")]
        self.has_widened = self.has_widened or any(each in WIDER for each in dtypes)
        # Only a small constant comes from outside torch, unless the work was done there.
        is_foreign = name_of(func) == "lift_fresh" and is_real(args[0]) and args[0].numel() > 1
        self.is_opaque = self.is_opaque or is_foreign or func.namespace not in ("aten", "prims")
        return super().__torch_dispatch__(func, types, args, kwargs)

    def run(self, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        name = name_of(func)
        self.names.add(name)
        self.shapes.update(tuple(each.shape) for each in tensors_in(result))
        accumulates = name == "index_put" and len(args) > 3 and args[3]
        if name in ("scatter", "index_put", "index_copy") and not accumulates:
            self.overwrites_by_index = True
        if name == "_to_copy" and is_real(args[0]) and not is_real(result):
            self.names.add("trunc")
        return result


class Jitter:
    """The errors of one probe. In an even one, all the elements of a tensor err alike."""

    def __init__(self, dtype: torch.dtype, number: int) -> None:
        self.work = roundoff(torch.float64 if dtype == torch.float64 else torch.float32)
        self.step = max(roundoff(dtype), 4 * self.work)
        self.tiny = torch.finfo(dtype).tiny * roundoff(dtype)
        self.is_coherent = number % 2 == 0
        self.random = random.Random(number)
        self.generator = torch.Generator().manual_seed(number)

    def signs(self, like: torch.Tensor) -> torch.Tensor | float:
        """From a half to one in size, so that two of them seldom cancel."""
        if self.is_coherent:
            return self.random.choice((-1, 1)) * self.random.uniform(0.5, 1)
        unit = torch.rand(like.shape, generator=self.generator, dtype=torch.float64) - 0.5
        return (unit + unit.sign() / 2).to(like.device)

    def moved(self, value: Any, size: float | None = None) -> Any:
        if not is_real(value):
            return value
        change = value * (self.signs(value) * (size or self.step))
        return value.clone().add_(change.nan_to_num(0, 0, 0).to(value.dtype))


class Noise(Stepwise):
    """Each step errs as if it were stored in the dtype, and each sum as if in float32."""

    def __init__(self, dtype: torch.dtype, number: int, decomposes: bool = True) -> None:
        super().__init__()
        self.jitter = Jitter(dtype, number)
        self.decomposes = decomposes and number % 4 < 2
        self.logit = 0.0
        self.has_exponential = False

    def run(self, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        name = name_of(func)
        if func.is_view or name in EXACT:
            result = func(*args, **kwargs)
            if name in ("amax", "max"):
                self.logit = largest(tensors_in(result)[0].double())
            return result
        self.has_exponential = self.has_exponential or name == "exp"
        if name.endswith("softmax") and args[0].numel():
            self.logit = largest(args[0].amax(args[1]))
        sums = self.errors_of_sums(func, args, kwargs) if name in SUMS else None
        if name not in ARITHMETIC:
            args = on_read_operands(self.jitter.moved, func, args)
        result = func(*args, **kwargs)
        outputs = tensors_in(result)
        if sums is None:
            self.take_steps(func, args, kwargs, outputs)
        for output, error in zip(outputs, sums or [None] * len(outputs)):
            if not output.is_floating_point():
                continue
            size = 2 * self.jitter.step * output.abs() + self.jitter.tiny * (output != 0)
            # A softmax may be computed as exp(x - logsumexp(x)), where the second is rounded.
            if name in ("_log_softmax", "log"):
                size += 2 * self.jitter.step * self.logit
            elif name in ("_softmax", "_safe_softmax") or (name == "div" and self.has_exponential):
                size += 2 * self.jitter.step * self.logit * output.abs()
            if error is not None:
                size += error
            elif name not in ARITHMETIC and torch.Tag.pointwise not in func.tags:
                terms = max((max(each.shape, default=1) for each in tensors_in(args)), default=1)
                size += self.jitter.work * (terms / 4 * output.abs() + terms**0.5 * largest(output))
            output.add_((size * self.jitter.signs(output)).nan_to_num(0, 0, 0))
        return result

    def take_steps(self, func: Any, args: Any, kwargs: Any, outputs: list[torch.Tensor]) -> None:
        """A fused operator may be written out in steps, each of which rounds."""
        steps = decomposition_table.get(func) if self.decomposes else None
        if steps is None or func._schema.is_mutable or name_of(func) in ARITHMETIC:
            return
        if not steps.__module__.startswith("torch._decomp") and name_of(func) not in COMPOSED:
            return
        with contextlib.suppress(Exception):
            copies = mapped(lambda each: each.clone() if is_real(each) else each, args)
            with self:
                stepwise = tensors_in(steps(*copies, **kwargs))
            for output, other in zip(outputs, stepwise):
                if output.is_floating_point() and output.shape == other.shape:
                    output.copy_(torch.where(other.isfinite(), other, output))

    def errors_of_sums(self, func: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
        """What adding the terms one by one may lose: by chance, and by drifting one way."""

        def total(change: Callable[[torch.Tensor], torch.Tensor]) -> list[torch.Tensor]:
            changed = mapped(lambda each: change(each) if is_real(each) else each, args)
            results = func(*changed, **{k: v for k, v in kwargs.items() if k != "out"})
            return [each.abs().double() for each in tensors_in(results)]

        operands = max(each.numel() for each in tensors_in(args))
        errors = []
        for value, size, count in zip(total(torch.clone), total(torch.abs), total(torch.ones_like)):
            terms = count.clamp(min=operands / max(count.numel(), 1))
            errors.append(self.jitter.work * (terms.sqrt() * size + terms * value / 4))
        return errors


def is_round(tensor: torch.Tensor) -> torch.Tensor:
    """Such a value may be a threshold or a tie, which every sound kernel sees exactly."""
    return torch.frac(tensor * 256) == 0


def nudge(tensor: torch.Tensor, number: int) -> torch.Tensor:
    """A change too small to matter, unless it breaks a tie or leaves a kink."""
    ramp = torch.linspace(1, 2, tensor.numel(), dtype=torch.float64).view(tensor.shape)
    pattern = (ramp, -ramp, 3 - ramp, torch.sin(ramp * 1e4 * math.e))[number % 4]
    size = 2.0**-32 if tensor.dtype == torch.float64 else 4 * roundoff(tensor.dtype)
    return (size * (largest(tensor) or 1) * pattern).to(tensor.device)
