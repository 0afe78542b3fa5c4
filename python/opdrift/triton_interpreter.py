"""Runs Triton kernels in Triton's interpreter, and mends where that differs from a GPU."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import inspect
import sys
import zlib
from collections.abc import Iterator
from typing import Any, Callable

import torch

from opdrift.errors import describe

# NumPy's name for each function of libdevice that it has.
LIBDEVICE = {
    **{
        name: name
        for name in [
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log10",
            "log1p",
            "sqrt",
            "cbrt",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "floor",
            "ceil",
            "trunc",
            "rint",
            "hypot",
            "copysign",
            "fmod",
            "nextafter",
            "isnan",
            "isinf",
            "signbit",
            "abs",
        ]
    },
    **{f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"]},
    **{"pow": "power", "nearbyint": "rint", "finitef": "isfinite", "isfinited": "isfinite"},
    **{
        "fast_expf": "exp",
        "fast_logf": "log",
        "fast_tanhf": "tanh",
        "fast_dividef": "divide",
        "fast_powf": "power",
        "div_rn": "divide",
        "mul_rn": "multiply",
        "add_rn": "add",
        "sqrt_rn": "sqrt",
    },
}


class Unsupported(Exception):
    """The interpreter cannot run this call, which says nothing about the kernel."""


def refuse_bfloat16(*_: object) -> None:
    raise Unsupported("Triton's interpreter computes wrongly in bfloat16")


def by_torch(function: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    return lambda *arrays: function(*map(torch.tensor, arrays)).numpy()


def libdevice_functions(numpy: Any) -> dict[str, Callable[..., Any]]:
    return {
        **{name: getattr(numpy, theirs) for name, theirs in LIBDEVICE.items()},
        **{
            name: by_torch(getattr(torch, name))
            for name in ("rsqrt", "erf", "erfc", "erfinv", "lgamma")
        },
        "fma": lambda a, b, c: a.astype(float) * b + c,
        "round": lambda x: numpy.copysign(numpy.floor(numpy.abs(x).astype(float) + 0.5), x),
    }


class Interpreter:
    def __init__(self, patches: contextlib.ExitStack) -> None:
        self.patches = patches
        self.has_run = False
        self.prepared: set[int] = set()  # The modules that the interpreter is set up for.
        self.stand_ins: dict[int, Callable[..., Any]] = {}
        self.numpy = importlib.import_module("numpy")
        self.tl = importlib.import_module("triton.language")
        self.module = module = importlib.import_module("triton.runtime.interpreter")
        runtime = importlib.import_module("triton.runtime")
        self.interpreted = functools.cache(lambda function: module.InterpretedFunction(function))

        def run(kernel: Any, *args: Any, **kwargs: Any) -> Any:
            if any(
                isinstance(each, torch.Tensor) and not each.is_cpu
                for each in (*args, *kwargs.values())
            ):
                return compile_and_run(kernel, *args, **kwargs)
            return self.interpreted(kernel.fn).run(*args, **kwargs)

        def bench(tuner: Any, *args: Any, config: Any, **meta: Any) -> Any:
            """Any configuration may be the fastest on a GPU, so each wins for some sizes."""
            if any(isinstance(each, torch.Tensor) and not each.is_cpu for each in args):
                return measure(tuner, *args, config=config, **meta)
            return [
                zlib.crc32(f"{[each for each in args if isinstance(each, int)]} {config}".encode())
            ] * 3

        compile_and_run = self.patch(runtime.JITFunction, "run", run)
        measure = self.patch(runtime.Autotuner, "_bench", bench)
        self.patch(
            runtime.JITFunction,
            "__call__",
            lambda kernel, *a, **k: self.interpreted(kernel.fn)(*a, **k),
        )
        self.launch_plainly = self.patch(
            module.InterpretedFunction, "run", lambda *a, **k: self.launch(*a, **k)
        )
        self.convert_plainly = self.patch(module, "_implicit_cvt", self.convert)
        self.patch(module.InterpreterBuilder, "get_bf16_ty", refuse_bfloat16)
        self.mend_logic()
        self.mend_sums()
        self.hasten()
        for name in ("triton.language.extra.libdevice", "triton.language.extra.cuda.libdevice"):
            libdevice = importlib.import_module(name)
            for function, compute in libdevice_functions(self.numpy).items():
                if hasattr(libdevice, function):
                    self.stand_in(libdevice, function, compute)

    def patch(self, owner: Any, name: str, replacement: Any) -> Any:
        original = vars(owner).get(name, ABSENT)
        setattr(owner, name, replacement)
        if original is ABSENT:
            self.patches.callback(delattr, owner, name)
        else:
            self.patches.callback(setattr, owner, name, original)
        return original

    def block(self, array: Any, dtype: Any, shape: Any = ()) -> Any:
        kind = self.tl.block_type(dtype, list(shape)) if shape else dtype
        return self.tl.tensor(self.module.TensorHandle(array, dtype), kind)

    def convert(self, argument: Any) -> Any:
        """A GPU gets a Python float as a float32."""
        if isinstance(argument, float):
            return self.block(self.numpy.array([argument], "float32"), self.tl.float32)
        return self.convert_plainly(argument)

    def as_declared(self, kernel: Any, name: str, argument: Any) -> Any:
        """A float stays wide only if its parameter says so."""
        declared = str(kernel.fn.__annotations__.get(name))
        if isinstance(argument, float) and declared.endswith(("fp64", "float64")):
            return self.block(self.numpy.array([argument]), self.tl.float64)
        return argument

    def stand_in(self, libdevice: Any, name: str, compute: Callable[..., Any]) -> None:
        def function(*arguments: Any) -> Any:
            blocks = [each for each in arguments if isinstance(each, self.tl.tensor)]
            model = max(blocks or [self.convert(0.0)], key=lambda each: each.dtype.is_floating())
            dtype = model.handle.data.dtype
            values = [
                each.handle.data
                if isinstance(each, self.tl.tensor)
                else getattr(each, "value", each)
                for each in arguments
            ]
            result = compute(*(self.numpy.array(each, dtype, ndmin=1) for each in values))
            shape = result.shape if any(each.type.is_block() for each in blocks) else ()
            if result.dtype == bool:
                return self.block(result, self.tl.int1, shape)
            return self.block(result.astype(dtype), model.dtype, shape)

        original = self.patch(libdevice, name, function)
        self.stand_ins[id(original)] = function

    def mend_logic(self) -> None:
        """`and`, `or` and `not` work on each element on a GPU, and not on the whole block."""
        tl = self.tl

        def joined(is_and: bool, *operands: Callable[[], Any]) -> Any:
            blocks = []
            for operand in operands:
                value = operand()
                if isinstance(value, tl.tensor):
                    blocks.append(value)
                elif bool(value) != is_and:
                    return value
            join = tl.tensor.logical_and if is_and else tl.tensor.logical_or
            return functools.reduce(join, blocks) if blocks else value

        def negated(value: Any) -> Any:
            return value == 0 if isinstance(value, tl.tensor) else not value

        def rewrite_join(transformer: Any, node: ast.BoolOp) -> ast.expr:
            transformer.generic_visit(node)
            lazily = [
                ast.Lambda(ast.arguments([], [], None, [], [], None, []), each)
                for each in node.values
            ]
            is_and = ast.Constant(isinstance(node.op, ast.And))
            return ast.Call(ast.Name("opdrift_joined", ast.Load()), [is_and, *lazily], [])

        def rewrite_not(transformer: Any, node: ast.UnaryOp) -> ast.expr:
            transformer.generic_visit(node)
            is_not = isinstance(node.op, ast.Not)
            return (
                ast.Call(ast.Name("opdrift_negated", ast.Load()), [node.operand], [])
                if is_not
                else node
            )

        # The interpreter copies its own globals into a kernel's.
        self.patch(self.module, "opdrift_joined", joined)
        self.patch(self.module, "opdrift_negated", negated)
        self.patch(self.module.ASTTransformer, "visit_BoolOp", rewrite_join)
        self.patch(self.module.ASTTransformer, "visit_UnaryOp", rewrite_not)

    def mend_sums(self) -> None:
        """A GPU adds in a tree. Along some axes NumPy adds one by one, which loses far more."""

        def total(reduction: Any, block: Any) -> Any:
            data = block.handle.data
            if not block.dtype.is_floating():
                return one_by_one(reduction, block)
            exact = self.numpy.sum(
                data, axis=reduction.axis, keepdims=reduction.keep_dims, dtype=float
            )
            return reduction.to_tensor(exact.astype(data.dtype), block.dtype)

        one_by_one = self.patch(self.module.ReduceOps, "sum", total)

    def hasten(self) -> None:
        """As it comes, it sets itself up anew for each call of a device function."""
        module = self.module

        def patch_once(function: Any) -> Any:
            is_new = id(function.__globals__) not in self.prepared
            self.prepared.add(id(function.__globals__))
            return patch_language(function) if is_new else None

        def reduce_in_tree(reduction: Any, blocks: Any) -> Any:
            combine = reduction.combine_fn.fn
            # A branch on the values cannot be taken for a whole block at once. Torch's have none.
            is_torchs = combine.__module__.startswith("torch.")
            if reduction.axis is None or not (
                is_torchs or " if " not in inspect.getsource(combine)
            ):
                return reduce_one_by_one(reduction, blocks)
            axis, arrays = reduction.axis, [each.handle.data for each in blocks]
            while (length := arrays[0].shape[axis]) > 1:
                halves = [
                    reduction.to_tensor(array.take(range(first, length, 2), axis), block.dtype)
                    for first in (0, 1)
                    for array, block in zip(arrays, blocks)
                ]
                made = reduction.combine_fn(*halves)
                arrays = [each.handle.data for each in (made if len(blocks) > 1 else [made])]
            kept = arrays if reduction.keep_dims else [each.squeeze(axis) for each in arrays]
            return [reduction.to_tensor(array, block.dtype) for array, block in zip(kept, blocks)]

        patch_language = self.patch(module, "_patch_lang", patch_once)
        reduce_one_by_one = self.patch(module.ReduceOps, "generic_reduce", reduce_in_tree)

    def launch(self, kernel: Any, *args: Any, grid: Any, **kwargs: Any) -> Any:
        self.has_run = True
        self.prepared.clear()
        if any(
            getattr(each, "dtype", None) == torch.bfloat16 for each in (*args, *kwargs.values())
        ):
            refuse_bfloat16()
        # A kernel's module may have imported libdevice's functions by name.
        for name, value in list(kernel.fn.__globals__.items()):
            if id(value) in self.stand_ins:
                self.patches.callback(kernel.fn.__globals__.__setitem__, name, value)
                kernel.fn.__globals__[name] = self.stand_ins[id(value)]
        if callable(grid):
            defaults = {
                name: p.default for name, p in inspect.signature(kernel.fn).parameters.items()
            }
            grid = grid({**defaults, **dict(zip(kernel.arg_names, args)), **kwargs})
        args = tuple(map(functools.partial(self.as_declared, kernel), kernel.arg_names, args))
        kwargs = {name: self.as_declared(kernel, name, value) for name, value in kwargs.items()}
        try:
            with self.numpy.errstate(all="ignore"):
                return self.launch_plainly(kernel, *args, grid=tuple(grid), **kwargs)
        except self.module.InterpreterError as error:
            cause: BaseException = error
            while isinstance(cause, self.module.InterpreterError) and cause.__cause__ is not None:
                cause = cause.__cause__
            # These are Triton's own rules, which its compiler applies too.
            if isinstance(cause, (AssertionError, ValueError, Unsupported)):
                raise cause from None
            raise Unsupported(f"Triton's interpreter fails with {describe(cause)}") from error


ABSENT = object()
patches: contextlib.ExitStack | None = None
interpreter: Interpreter | None = None


def prepare() -> bool:
    """Does nothing until the user's code has imported Triton. Returns whether it did anything."""
    global interpreter
    if interpreter is not None or patches is None or "triton" not in sys.modules:
        return False
    try:
        interpreter = Interpreter(patches)
    except (ImportError, AttributeError):
        # Torch may have imported a Triton that is too old for this, and that the kernel never uses.
        patches.close()
    return interpreter is not None


def has_run() -> bool:
    return interpreter is not None and interpreter.has_run


@contextlib.contextmanager
def for_cpu_tensors() -> Iterator[None]:
    global patches, interpreter
    with contextlib.ExitStack() as patches:
        try:
            prepare()
            yield
        finally:
            patches = interpreter = None
