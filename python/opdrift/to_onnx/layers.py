"""Products, convolutions, pools, norms, resizing and reductions."""

from __future__ import annotations

import math
from typing import Any, Callable

from .writer import Translation, Writer, need, plain, to_float32, widened


def product(translation: Translation) -> Translation:
    """Integers wrap round, so the low bits of a wider product are the right ones."""
    return widened(translation, int8="int32", uint8="int32", int16="int32")


def linear(w: Writer) -> str:
    x, weight, *bias = w.operands()
    if w.rank == 2 and bias:
        return w.op("Gemm", x, weight, *bias, transB=1)
    y = w.op("MatMul", x, w.op("Transpose", weight))
    return w.op("Add", y, *bias) if bias else y


def addmm(w: Writer) -> str:
    x, left, right = w.operands()
    return w.op("Gemm", left, right, x, alpha=w.real("alpha"), beta=w.real("beta"))


def outer(w: Writer, left: str, right: str) -> str:
    return w.op("Einsum", left, right, equation="i,j->ij")


def add_product(w: Writer) -> str:
    x, left, right = w.operands()
    y = outer(w, left, right) if w.node.op == "addr" else w.op("MatMul", left, right)
    return w.op("Add", w.scaled(y, w.given["alpha"]), w.scaled(x, w.given["beta"]))


def attention(w: Writer) -> str:
    w.refuse_empty()
    query, key, value = (w.operand(k) for k in range(3))
    last = len(w.node.operands[1].shape) - 1
    turned = w.op("Transpose", key, perm=[*range(last - 1), last, last - 1])
    scores = w.scaled(w.op("MatMul", query, turned), w.given["scale"])
    if w.given["is_causal"]:
        lengths = w.integers(x.shape[-2] for x in w.node.operands[:2])
        sees = w.op("Trilu", w.op("Expand", w.scalar(1, "bool"), lengths), upper=0)
        scores = w.op("Where", sees, scores, w.scalar(-math.inf))
    for mask in w.node.operands[3:]:
        if mask.dtype == "bool":
            scores = w.op("Where", mask, scores, w.scalar(-math.inf))
        else:
            scores = w.op("Add", scores, w.operand(3))
    shares = w.op("Softmax", scores)
    if w.node.operands[3:]:  # PyTorch gives zeros for a row that is all masked.
        shares = w.op("Where", w.op("IsNaN", shares), w.scalar(0), shares)
    return w.op("MatMul", shares, value)


def batched(w: Writer, axes: int, layer: Callable[[str], str]) -> str:
    """ONNX has no layer for one sample without a batch axis."""
    w.refuse_empty(but_for_batch=w.rank == axes + 2)
    if w.rank == axes + 2:
        return layer(w.operand())
    zero = w.integers([0])
    return w.op("Squeeze", layer(w.op("Unsqueeze", w.operand(), zero)), zero)


def window(w: Writer) -> dict[str, Any]:
    names = {
        "kernel": "kernel_shape",
        "stride": "strides",
        "dilation": "dilations",
        "groups": "group",
        "output_padding": "output_padding",
        "ceil_mode": "ceil_mode",
        "count_include_pad": "count_include_pad",
    }
    settings = {theirs: w.given[ours] for ours, theirs in names.items() if ours in w.given}
    settings["strides"] = settings["strides"] or w.given["kernel"]
    return {**settings, "pads": w.given["padding"] * 2}


def windowed(kind: str) -> Translation:
    def translate(w: Writer) -> str:
        rest = [w.operand(k) for k in range(1, len(w.node.operands))]
        return batched(w, len(w.given["padding"]), lambda x: w.op(kind, x, *rest, **window(w)))

    return translate


def avg_pool(w: Writer) -> str:
    divisor = w.given.get("divisor_override")
    if not divisor:
        return windowed("AveragePool")(w)
    w.given = {**w.given, "count_include_pad": True}
    y, kernel = windowed("AveragePool")(w), w.given["kernel"]
    # ONNX has divided by the part of each window that lies within the padding.
    counts = [1]
    for k, axis in enumerate(range(-len(kernel), 0)):
        end, stride = w.shape[axis] + 2 * w.given["padding"][k], window(w)["strides"][k]
        lengths = [min(kernel[k], end - i * stride) for i in range(w.node.result.shape[axis])]
        counts = [count * length for count in counts for length in lengths]
    if min(counts) == max(counts):
        return w.scaled(y, counts[0] / divisor)
    factors = w.constant(w.wide_dtype, [count / divisor for count in counts])
    return w.op("Mul", y, w.reshaped(w.narrowed(factors), w.node.result.shape[-len(kernel) :]))


def over_uneven_windows(w: Writer, is_max: bool) -> str:
    """Gathers each axis's windows, of which the shorter ones repeat their last element."""
    x, size = w.operand(0, w.wide_dtype), w.given["size"]
    for axis, new in enumerate(size, w.rank - len(size)):
        old = w.shape[axis]
        windows = [range(k * old // new, -(-(k + 1) * old // new)) for k in range(new)]
        taps = range(max(map(len, windows)))
        indices = w.integers(each[min(k, len(each) - 1)] for each in windows for k in taps)
        x = w.op("Gather", x, w.reshaped(indices, [new, len(taps)]), axis=axis)
        if not is_max:
            shares = [(k < len(each)) / len(each) for each in windows for k in taps]
            shape = [new, len(taps), *[1] * (w.rank - axis - 1)]
            x = w.op("Mul", x, w.reshaped(w.constant(w.wide_dtype, shares), shape))
        x = w.op("ReduceMax" if is_max else "ReduceSum", x, w.integers([axis + 1]), keepdims=0)
    return w.narrowed(x)


def adaptive(kind: str) -> Translation:
    def translate(w: Writer) -> str:
        w.refuse_empty()
        size = w.given["size"]
        lengths = list(zip(w.shape[-len(size) :], size))
        if any(old % new for old, new in lengths):
            return over_uneven_windows(w, is_max=kind == "MaxPool")
        if set(size) == {1}:
            return batched(w, len(size), lambda x: w.op("Global" + kind, x))
        kernel = [old // new for old, new in lengths]
        return batched(w, len(size), lambda x: w.op(kind, x, kernel_shape=kernel, strides=kernel))

    return translate


def affine(w: Writer, shape: list[int]) -> list[str]:
    """The weight and the bias, which ONNX does not let a norm leave out."""
    w.refuse_empty()
    given = [w.operand(k) for k in range(1, len(w.node.operands))]
    ones_and_zeros = [1, 0][len(given) :]
    return [*given, *(w.op("Expand", w.scalar(v), w.integers(shape)) for v in ones_and_zeros)]


def stash_type(w: Writer) -> int:
    return 11 if w.dtype == "float64" else 1


def over_last_axes(kind: str, parameters: int) -> Translation:
    def translate(w: Writer) -> str:
        shape = list(w.given["normalized_shape"])
        inputs = [w.operand(), *affine(w, shape)[:parameters]]
        settings = {"axis": -len(shape), "epsilon": w.real("eps"), "stash_type": stash_type(w)}
        return w.op(kind, *inputs, **settings)

    return translate


def over_channels(kind: str) -> Translation:
    def translate(w: Writer) -> str:
        settings: dict[str, Any] = {"epsilon": w.real("eps")}
        if "num_groups" in w.given:
            settings.update(num_groups=w.given["num_groups"], stash_type=stash_type(w))
        return w.op(kind, w.operand(), *affine(w, [w.shape[1]]), **settings)

    return translate


def batch_norm(w: Writer) -> str:
    if len(w.node.operands) == 5:
        return over_channels("BatchNormalization")(w)
    weight, bias = affine(w, [w.shape[1]])
    # These do not enter the result. They differ from the others, as they are updated in place.
    running = (w.op("Expand", w.scalar(each), w.integers([w.shape[1]])) for each in (2, 3))
    inputs = w.operand(), weight, bias, *running
    return w.several(3, "BatchNormalization", *inputs, epsilon=w.real("eps"), training_mode=1)[0]


def target_of_resize(w: Writer, mode: str) -> tuple[str, ...]:
    """The scales or else the sizes. Given a scale, both frameworks sample by it."""
    shape = w.node.result.shape
    if not w.given["scale"] or w.given.get("align_corners"):
        return '""', w.integers(shape)
    scales = [1.0, 1.0]
    for old, new, scale in zip(w.shape[2:], shape[2:], map(to_float32, w.given["scale"])):
        need(int(old * scale) == int(to_float32(old * scale)) == new, "this scale in float32")
        # PyTorch copies such an axis.
        scales.append(1.0 if old == new and mode == "linear" else scale)
    return (w.constant("float32", scales),)


def sources_in_doubt(w: Writer, shift: float) -> list[list[int]]:
    """The pixels that each axis copies, if ONNX might take others, as it rounds the scale."""
    sources, is_in_doubt = [], False
    for k, (old, new) in enumerate(zip(w.shape[2:], w.node.result.shape[2:])):
        scale = w.given["scale"][k] if w.given["scale"] else new / old
        ratio = 1 / scale if w.given["scale"] else old / new
        places = [(i + shift) * ratio for i in range(new)]
        has_tie = any(math.isclose(x, round(x), rel_tol=2**-21) for x in places if x)
        is_in_doubt |= to_float32(scale) != scale and has_tie
        sources.append([min(int(x), old - 1) for x in places])
    return sources if is_in_doubt else []


def resize(mode: str, coordinates: str = "half_pixel", **settings: Any) -> Translation:
    def translate(w: Writer) -> str:
        w.refuse_empty(but_for_batch=True)
        # ONNX computes the ratio in float32, whatever the dtype.
        need(w.dtype != "float64" or mode == "nearest", "resizing in float64")
        shift = 0.5 if coordinates == "half_pixel" else 0
        if mode == "nearest" and (sources := sources_in_doubt(w, shift)):
            x = w.operand()
            for axis, pixels in enumerate(sources, 2):
                x = w.op("Gather", x, w.integers(pixels), axis=axis)
            return x
        aligns = w.given.get("align_corners")
        return w.op(
            "Resize",
            *(w.operand(), '""', *target_of_resize(w, mode)),
            mode=mode,
            coordinate_transformation_mode="align_corners" if aligns else coordinates,
            **settings,
        )

    return translate


def grid_sample(w: Writer) -> str:
    w.refuse_empty()
    mode = {"bilinear": "linear", "bicubic": "cubic"}.get(w.given["mode"], w.given["mode"])
    settings = {name: w.given[name] for name in ("padding_mode", "align_corners")}
    return w.op("GridSample", *w.operands(), mode=mode, **settings)


def reduce(w: Writer, kind: str, x: str) -> str:
    if kind not in ("ReduceSum", "ReduceProd"):
        w.refuse_empty()
    dim = w.given["dim"]
    axes = w.integers(dim if isinstance(dim, tuple) else [dim])
    return w.without_axis(w.op(kind, x, axes, keepdims=w.given["keepdim"]))


def reduction(kind: str) -> Translation:
    return lambda w: reduce(w, kind, w.with_axis())


def vector_norm(w: Writer) -> str:
    order = w.given["ord"]
    if order in (1, 2):
        return reduction(f"ReduceL{order:.0f}")(w)
    return w.narrowed(norm_of_sizes(w, w.op("Abs", w.with_axis(0, w.wide_dtype)), order))


def norm_of_sizes(w: Writer, x: str, order: float) -> str:
    if math.isinf(order):
        return reduce(w, "ReduceMax" if order > 0 else "ReduceMin", x)
    if order == 0:
        return reduce(w, "ReduceSum", w.op("Sign", x))
    total = reduce(w, "ReduceSum", w.op("Pow", x, w.scalar(order, w.wide_dtype)))
    return w.op("Pow", total, w.scalar(1 / order, w.wide_dtype))


def position(kind: str) -> Translation:
    def translate(w: Writer) -> str:
        x = w.with_axis(0, w.node.operands[0].dtype)
        return w.without_axis(w.op(kind, x, axis=w.given["dim"], keepdims=w.given["keepdim"]))

    return translate


def along(kind: str) -> Translation:
    return lambda w: w.without_axis(w.op(kind, w.with_axis(), axis=w.given["dim"]))


def top(w: Writer, count: int, largest: bool) -> str:
    w.refuse_empty()
    inputs = w.with_axis(), w.integers([count])
    return w.without_axis(w.several(2, "TopK", *inputs, axis=w.given["dim"], largest=largest)[0])


def topk(w: Writer) -> str:
    need(w.given["sorted"], "an order that is not defined")
    return top(w, w.given["k"], w.given["largest"])


def reduced(w: Writer, losses: str) -> str:
    how = w.given["reduction"]
    return losses if how == "none" else w.op("Reduce" + how.title(), losses, keepdims=0)


def distance(kind: str) -> Translation:
    def translate(w: Writer) -> str:
        w.refuse_empty()
        difference = w.op("Sub", *w.operands())
        return reduced(w, w.op(kind, *[difference] * (2 if kind == "Mul" else 1)))

    return translate


def soft_cross_entropy(w: Writer) -> str:
    """ONNX's own loss takes neither probabilities nor smoothing."""
    axis, smoothing = min(w.rank - 1, 1), w.given["label_smoothing"]
    classes, axes, given = w.shape[axis], w.integers([axis]), w.node.operands[1]
    along_classes = [classes, *[1] * (w.rank - axis - 1)]
    weights = w.reshaped(w.operand(2), along_classes) if w.node.operands[2:] else w.scalar(1)
    if given.dtype == "int64":
        labels = w.op("Unsqueeze", given, axes)
        is_ignored = w.op("Equal", labels, w.scalar(w.given["ignore_index"], "int64"))
        weights = w.op("Where", is_ignored, w.scalar(0), weights)
        is_label = w.op("Equal", labels, w.reshaped(w.integers(range(classes)), along_classes))
        target = w.cast(is_label, w.dtype)
    else:
        target = w.operand(1)
    smooth = w.op("Add", w.scaled(target, 1 - smoothing), w.scalar(smoothing / classes))
    terms = w.op("Mul", w.op("LogSoftmax", w.operand(), axis=axis), w.op("Mul", smooth, weights))
    losses = w.op("Neg", w.op("ReduceSum", terms, axes, keepdims=0))
    if given.dtype != "int64" or w.given["reduction"] != "mean":
        return reduced(w, losses)
    totals = (w.op("ReduceSum", x, keepdims=0) for x in (losses, w.op("Mul", target, weights)))
    return w.op("Div", *totals)


def class_loss(kind: str) -> Translation:
    def translate(w: Writer) -> str:
        w.refuse_empty()
        target = w.node.operands[1]
        if target.dtype != "int64" or w.given.get("label_smoothing"):
            return soft_cross_entropy(w)
        weight = [w.operand(k) for k in range(2, len(w.node.operands))]
        settings = {name: w.given[name] for name in ("ignore_index", "reduction")}
        if w.rank > 1:
            return w.op(kind, w.operand(), target, *weight, **settings)
        batch = w.reshaped(w.operand(), [1, -1]), w.reshaped(target, [1])
        return w.reshaped(w.op(kind, *batch, *weight, **settings))

    return translate


OF_EACH_RANK: dict[str, Translation] = {
    "adaptive_avg_pool": adaptive("AveragePool"),
    "adaptive_max_pool": adaptive("MaxPool"),
    "avg_pool": avg_pool,
    "conv": windowed("Conv"),
    "conv_transpose": windowed("ConvTranspose"),
    "max_pool": windowed("MaxPool"),
    "upsample_nearest": resize("nearest", "asymmetric", nearest_mode="floor"),
    "upsample_nearest_exact": resize("nearest", nearest_mode="round_prefer_ceil"),
}
TRANSLATIONS: dict[str, Translation] = {
    **{f"{name}{axes}d": each for name, each in OF_EACH_RANK.items() for axes in (1, 2, 3)},
    **dict.fromkeys(["bmm", "dot", "matmul", "mm", "mv"], product(plain("MatMul"))),
    **dict.fromkeys(["addmv", "baddbmm"], product(add_product)),
    **dict.fromkeys(["amax", "max"], widened(reduction("ReduceMax"), int16="int32")),
    **dict.fromkeys(["amin", "min"], widened(reduction("ReduceMin"), int16="int32")),
    **dict.fromkeys(
        ["upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"], resize("linear")
    ),
    "addmm": product(addmm),
    "addr": add_product,
    "argmax": position("ArgMax"),
    "argmin": position("ArgMin"),
    "batch_norm": batch_norm,
    "cross_entropy": class_loss("SoftmaxCrossEntropyLoss"),
    "cumsum": lambda w: w.without_axis(
        w.op("CumSum", w.with_axis(), w.scalar(w.given["dim"], "int64"))
    ),
    "grid_sample": grid_sample,
    "group_norm": over_channels("GroupNormalization"),
    "instance_norm": over_channels("InstanceNormalization"),
    "int_mm": lambda w: w.op("MatMulInteger", *w.node.operands),
    "l1_loss": distance("Abs"),
    "layer_norm": over_last_axes("LayerNormalization", 2),
    "linalg_vector_norm": vector_norm,
    "linear": product(linear),
    "log_softmax": along("LogSoftmax"),
    "logsumexp": reduction("ReduceLogSumExp"),
    "mean": reduction("ReduceMean"),
    "mse_loss": distance("Mul"),
    "nll_loss": class_loss("NegativeLogLikelihoodLoss"),
    "outer": lambda w: outer(w, *w.operands()),
    "prod": reduction("ReduceProd"),
    "rms_norm": over_last_axes("RMSNormalization", 1),
    "safe_softmax": along("Softmax"),
    "scaled_dot_product_attention": attention,
    "softmax": along("Softmax"),
    "softmin": lambda w: w.without_axis(
        w.op("Softmax", w.op("Neg", w.with_axis()), axis=w.given["dim"])
    ),
    "sort": lambda w: top(w, (w.shape or [1])[w.given["dim"]], w.given["descending"]),
    "sum": reduction("ReduceSum"),
    "topk": topk,
    "upsample_bicubic2d": resize("cubic"),
}
