"""Operators that only move elements: views, copies and indexing."""

from __future__ import annotations

from .writer import Translation, Writer, need, plain

BEFORE_FIRST = -(2**63)


def permuted(w: Writer, order: list[int]) -> str:
    return w.op("Transpose", w.operand(), perm=order) if order else w.operand()


def transpose(w: Writer) -> str:
    order = list(range(w.rank))
    if order:
        a, b = w.given["dim0"], w.given["dim1"]
        order[a], order[b] = order[b], order[a]
    return permuted(w, order)


def sliced(w: Writer, axes: list[int], start: int, end: int, step: int) -> str:
    if not axes or not w.rank:
        return w.operand()
    starts, ends, steps = (w.integers([each] * len(axes)) for each in (start, end, step))
    return w.op("Slice", w.operand(), starts, ends, w.integers(axes), steps)


def split(w: Writer) -> str:
    length, size = w.shape[w.given["dim"]], w.given["split_size"]
    starts = range(0, max(length, 1), max(size, 1))
    sizes = w.given["split_sizes"] or [min(size, length - at) for at in starts]
    pieces = w.several(len(sizes), "Split", w.operand(), w.integers(sizes), axis=w.given["dim"])
    return pieces[int(w.given["piece"])]


def stack(w: Writer) -> str:
    axis = w.integers([w.given["dim"]])
    parts = [w.op("Unsqueeze", x, axis) for x in w.operands()]
    return w.op("Concat", *parts, axis=w.given["dim"])


def take(w: Writer) -> str:
    x, indices = w.node.operands
    return w.op("Gather", w.reshaped(x, [x.elements]), indices)


def repeat(w: Writer) -> str:
    repeats = w.given["repeats"]
    x, added = w.operand(), len(repeats) - w.rank
    if added:
        x = w.op("Unsqueeze", x, w.integers(range(added)))
    return w.op("Tile", x, w.integers(repeats)) if repeats else x


def pad(w: Writer) -> str:
    w.refuse_empty()
    mode = {"replicate": "edge", "circular": "wrap"}.get(w.given["mode"], w.given["mode"])
    given = list(w.given["pad"])
    given += [0] * (2 * w.rank - len(given))
    pads = [*given[0::2][::-1], *given[1::2][::-1]]
    if mode == "constant":
        return w.op("Pad", w.operand(), w.integers(pads), w.scalar(w.given["value"]), mode=mode)
    # ONNX does not say whether cropping comes before or after the values are taken.
    y = w.op("Pad", w.operand(), w.integers(max(each, 0) for each in pads), mode=mode)
    if min(pads) >= 0:
        return y
    starts = [max(-each, 0) for each in pads[: w.rank]]
    ends = map(sum, zip(starts, w.node.result.shape))
    return w.op("Slice", y, w.integers(starts), w.integers(ends))


def triangle(upper: bool) -> Translation:
    return lambda w: w.op("Trilu", w.operand(), w.scalar(w.given["diagonal"], "int64"), upper=upper)


def pixel_shuffle(w: Writer) -> str:
    w.refuse_empty()
    x = w.operand() if w.rank == 4 else w.reshaped(w.operand(), [-1, *w.shape[-3:]])
    y = w.op("DepthToSpace", x, blocksize=w.given["upscale_factor"], mode="CRD")
    return y if w.rank == 4 else w.reshaped(y)


def index_select(w: Writer) -> str:
    indices = w.with_axis(1, "int64")
    return w.without_axis(w.op("Gather", w.with_axis(), indices, axis=w.given["dim"]))


def gather(w: Writer) -> str:
    w.refuse_empty()
    y = w.op("GatherElements", w.with_axis(), w.with_axis(1, "int64"), axis=w.given["dim"])
    return y if w.node.result.shape else w.reshaped(y)


def scatter(w: Writer, reduction: str, starts_anew: bool = False, counts: bool = False) -> str:
    w.refuse_empty()
    x, index, source = w.with_axis(), w.with_axis(1, "int64"), w.with_axis(2)

    def filled(like: str, value: float) -> str:
        return w.op("Expand", w.scalar(value), w.op("Shape", like))

    if counts:
        x, source = filled(x, 1), filled(source, 1)

    def apply(onto: str, values: str, reduction: str) -> str:
        return w.op(
            "ScatterElements", onto, index, values, axis=w.given["dim"], reduction=reduction
        )

    if starts_anew and reduction in ("max", "min"):
        x = apply(x, source, "none")
    elif starts_anew:
        x = apply(x, filled(source, reduction == "mul"), "none")
    return w.without_axis(apply(x, source, reduction))


def scatter_reduce(w: Writer) -> str:
    names = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}
    starts_anew = not w.given["include_self"]
    if w.given["reduce"] != "mean":
        return scatter(w, names[w.given["reduce"]], starts_anew)
    need(w.dtype.startswith("float"), "a mean of integers")
    counts = scatter(w, "add", starts_anew, counts=True)
    return w.op("Div", scatter(w, "add", starts_anew), counts)


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(["flatten", "reshape"], lambda w: w.reshaped(w.operand())),
    "cat": lambda w: w.op("Concat", *w.operands(), axis=w.given["dim"]),
    "embedding": lambda w: w.op("Gather", w.operand(), w.node.operands[1]),
    "expand": lambda w: w.op("Expand", w.operand(), w.integers(w.node.result.shape)),
    "flip": lambda w: sliced(w, list(w.given["dims"]), -1, BEFORE_FIRST, -1),
    "gather": gather,
    "index_select": index_select,
    "pad": pad,
    "permute": lambda w: permuted(w, list(w.given["dims"])),
    "pixel_shuffle": pixel_shuffle,
    "repeat": repeat,
    "scatter": lambda w: scatter(w, "none"),
    "scatter_add": lambda w: scatter(w, "add"),
    "scatter_reduce": scatter_reduce,
    "select": lambda w: w.op(
        "Gather", w.operand(), w.scalar(w.given["index"], "int64"), axis=w.given["dim"]
    ),
    "slice": lambda w: sliced(
        w, [w.given["dim"]], w.given["start"], w.given["end"], w.given["step"]
    ),
    "split": split,
    "squeeze": plain("Squeeze"),
    "stack": stack,
    "take": take,
    "transpose": transpose,
    "tril": triangle(upper=False),
    "triu": triangle(upper=True),
    "unsqueeze": lambda w: w.op("Unsqueeze", w.operand(), w.integers([w.given["dim"]])),
}
