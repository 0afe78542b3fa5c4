"""Arithmetic, activations and comparisons."""

from __future__ import annotations

import math

from .writer import Translation, Writer, need, plain, widened

SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Mish Neg Reciprocal "
    "Sigmoid Sign Sin Sinh Softsign Sqrt Tan Tanh"
)


def other(w: Writer, dtype: str = "") -> str:
    if len(w.node.operands) > 1:
        return w.operand(1, dtype)
    return w.scalar(w.given["other"][0], dtype)


def rounding(kind: str) -> Translation:
    return lambda w: w.op(kind if w.dtype.startswith("float") else "Identity", w.operand())


def binary(kind: str, **attributes: int) -> Translation:
    return lambda w: w.op(kind, w.operand(), other(w), **attributes)


def unrounded(translation: Translation) -> Translation:
    """torch does not round a term to float16 before it adds it, and the sum may cancel."""
    return widened(translation, float16="float32")


def with_alpha(kind: str) -> Translation:
    scaled = unrounded(lambda w: w.op(kind, w.operand(), w.scaled(other(w), w.given["alpha"])))
    return lambda w: binary(kind)(w) if w.given["alpha"] == 1 else scaled(w)


def onto(kind: str) -> Translation:
    def translate(w: Writer) -> str:
        x, left, right = w.operands()
        return w.op("Add", x, w.scaled(w.op(kind, left, right), w.given["value"]))

    return unrounded(translate)


def bitwise(kind: str) -> Translation:
    return lambda w: binary(kind if w.dtype == "bool" else "Bitwise" + kind)(w)


def comparison(kind: str) -> Translation:
    def translate(w: Writer) -> str:
        dtypes = {x.dtype for x in w.node.operands}
        floats = sorted(each for each in dtypes if each.startswith("float"))
        dtype = floats[-1] if floats else dtypes.pop() if len(dtypes) == 1 else "int64"
        dtype = "int32" if dtype == "bool" and kind != "Equal" else dtype
        return w.op(kind, w.operand(0, dtype), other(w, dtype))

    return translate


def clip(w: Writer, low: float, high: float) -> str:
    bounds = [w.scalar(each) if math.isfinite(each) else '""' for each in (low, high)]
    need(low < math.inf and high > -math.inf, "these bounds")
    return w.op("Clip", w.operand(), *bounds)


def elu(w: Writer) -> str:
    x = w.operand()
    if w.given["scale"] == w.given["input_scale"] == 1:
        return w.op("Elu", x, alpha=w.real("alpha"))
    if w.given["input_scale"] == 1:
        return w.op("Selu", x, alpha=w.real("alpha"), gamma=w.real("scale"))
    below = w.op("Elu", w.scaled(x, w.given["input_scale"]), alpha=w.real("alpha"))
    return w.scaled(w.op("Where", w.op("Greater", x, w.scalar(0)), x, below), w.given["scale"])


def selu(w: Writer) -> str:
    need(w.dtype != "float64", "the constants of selu in float64")
    return w.op("Selu", w.operand())


def hard(kind: str, **attributes: float) -> Translation:
    def translate(w: Writer) -> str:
        need(w.dtype != "float64", "a sixth in float64")
        return w.op(kind, w.operand(), **attributes)

    return translate


def shrink(is_soft: bool) -> Translation:
    def translate(w: Writer) -> str:
        lambd = w.real("lambd")
        return w.op("Shrink", w.operand(), lambd=lambd, bias=lambd if is_soft else 0.0)

    return translate


def softplus(w: Writer) -> str:
    beta, wide = w.given["beta"], w.wide_dtype
    x = w.operand()
    smooth = w.scaled(w.op("Softplus", w.scaled(x, beta)), 1 / beta)
    z = w.op("Mul", w.operand(0, wide), w.scalar(beta, wide))
    return w.op("Where", w.op("Greater", z, w.scalar(w.given["threshold"], wide)), x, smooth)


def threshold(w: Writer) -> str:
    x = w.operand()
    is_low = w.op("LessOrEqual", x, w.scalar(w.given["threshold"]))
    return w.op("Where", is_low, w.scalar(w.given["value"]), x)


def prelu(w: Writer) -> str:
    x, slope = w.operands()
    count = w.node.operands[1].elements
    return w.op("PRelu", x, w.reshaped(slope, [count, *[1] * (w.rank - 2)] if w.rank else []))


def silu(w: Writer) -> str:
    x = w.operand()
    return w.op("Mul", x, w.op("Sigmoid", x))


def glu(w: Writer) -> str:
    w.refuse_empty()
    x, gate = w.several(2, "Split", w.operand(), axis=w.given["dim"], num_outputs=2)
    return w.op("Mul", x, w.op("Sigmoid", gate))


TRANSLATIONS: dict[str, Translation] = {
    **{kind.lower(): plain(kind) for kind in SAME_NAME.split()},
    **{kind.lower(): rounding(kind) for kind in ("Ceil", "Floor", "Round")},
    "add": widened(with_alpha("Add"), bool="int32"),
    "addcdiv": onto("Div"),
    "addcmul": onto("Mul"),
    "bitwise_and": bitwise("And"),
    "bitwise_not": lambda w: w.op("Not" if w.dtype == "bool" else "BitwiseNot", w.operand()),
    "bitwise_or": bitwise("Or"),
    "bitwise_xor": bitwise("Xor"),
    "celu": widened(lambda w: w.op("Celu", w.operand(), alpha=w.real("alpha")), float16="float32"),
    "clamp": lambda w: clip(w, w.given["min"], w.given["max"]),
    "div": binary("Div"),
    "elu": elu,
    "eq": comparison("Equal"),
    "fmod": binary("Mod", fmod=1),
    "ge": comparison("GreaterOrEqual"),
    "gelu": lambda w: w.op("Gelu", w.operand(), approximate=w.given["approximate"]),
    "glu": glu,
    "gt": comparison("Greater"),
    "hardshrink": shrink(is_soft=False),
    "hardsigmoid": hard("HardSigmoid", alpha=1 / 6),
    "hardswish": hard("HardSwish"),
    "hardtanh": lambda w: clip(w, w.given["min_val"], w.given["max_val"]),
    "le": comparison("LessOrEqual"),
    "leaky_relu": lambda w: w.op("LeakyRelu", w.operand(), alpha=w.real("negative_slope")),
    "logical_and": plain("And"),
    "logical_not": plain("Not"),
    "logical_or": plain("Or"),
    "logical_xor": plain("Xor"),
    "lt": comparison("Less"),
    "masked_fill": lambda w: w.op(
        "Where", w.operand(1, "bool"), w.scalar(w.given["value"]), w.operand()
    ),
    "maximum": widened(plain("Max"), bool="int32"),
    "minimum": widened(plain("Min"), bool="int32"),
    "mul": widened(binary("Mul"), bool="int32"),
    "ne": lambda w: w.op("Not", comparison("Equal")(w)),
    "pow": binary("Pow"),
    "prelu": prelu,
    "relu": widened(plain("Relu"), uint8="int32"),
    "relu6": lambda w: clip(w, 0, 6),
    "rsqrt": lambda w: w.op("Reciprocal", w.op("Sqrt", w.operand())),
    "selu": selu,
    "silu": silu,
    "softplus": softplus,
    "softshrink": shrink(is_soft=True),
    "square": lambda w: w.op("Mul", *[w.operand()] * 2),
    "sub": with_alpha("Sub"),
    "threshold": threshold,
    "to": lambda w: w.cast(w.node.operands[0], w.dtype),
    "where": lambda w: w.op("Where", w.operand(1, "bool"), w.operand(), w.operand(2)),
}
