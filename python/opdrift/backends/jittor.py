"""Jittor, which has no layouts, no writes in place and no tensor without an axis.

A call that Jittor lacks, or defines in another way than PyTorch, is not supported.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from opdrift.worker.program import Node, Program

label = "Jittor"
takes = "program"
requires = ["jittor"]
operators = "core,sgd"
dtypes = "f32"
may_refuse = True
# Its processes take turns at one lock to compile, and a busy one keeps the others out for minutes.
compile_slowdown = 200


def start(device: str) -> None:
    if device.startswith("cuda:"):
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", device[5:])
    exec("\n".join(preamble(device)), {})


def preamble(device: str) -> list[str]:
    assert device == "cpu" or device.startswith("cuda"), "it runs on cpu or cuda"
    # Otherwise Jittor downloads or compiles each of these that the machine allows.
    unused = {"use_mkl": "0", "use_mpi": "0", **({"nvcc_path": ""} if device == "cpu" else {})}
    return [
        "import os",
        *(f"os.environ.setdefault({name!r}, {value!r})" for name, value in unused.items()),
        "import jittor as jt",
        "import jittor.nn as nn",
        *([] if device == "cpu" else ["jt.flags.use_cuda = 1"]),
    ]


def need(holds: object) -> None:
    if not holds:
        raise NotImplementedError("Jittor has no such call")


def call(function: str, *arguments: object, **keywords: object) -> str:
    given = [*map(str, arguments), *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{function}({', '.join(given)})"


def plain(function: str, *attributes: str) -> Callable[[Node], str]:
    return lambda node: call(function, *node.operands, *(node.attributes[a] for a in attributes))


def elu(node: Node) -> str:
    need(node.attributes["scale"] == node.attributes["input_scale"] == 1)
    return call("nn.elu", *node.operands, alpha=node.attributes["alpha"])


def prelu(node: Node) -> str:
    x, weight = node.operands
    need(weight.elements == 1 or len(x.shape) == 4)
    return f"layer = nn.PReLU({weight.elements})\nlayer.weight = {weight}\nlayer({x})"


def other(node: Node) -> object:
    if len(node.operands) > 1:
        return node.operands[1]
    return f"float('{node.attributes['other'][0]}')"


def add(node: Node) -> str:
    alpha = node.attributes["alpha"]
    return f"{node.operands[0]} + {'' if alpha == 1 else f'{alpha} * '}{other(node)}"


def softmax(node: Node) -> str:
    (x,) = node.operands
    return call(f"nn.{node.op}", x, dim=node.attributes["dim"] % max(len(x.shape), 1))


def cross_entropy(node: Node) -> str:
    x, target, *_ = node.operands
    given = node.attributes
    need(given["label_smoothing"] == 0 and target.dtype == "int64" and len(x.shape) in (2, 4))
    keywords = {name: given[name] for name in ("ignore_index", "reduction")}
    return call("nn.cross_entropy_loss", *node.operands, **keywords)


def mse_loss(node: Node) -> str:
    need(node.attributes["reduction"] != "none")
    return call("nn.mse_loss", *node.operands, reduction=node.attributes["reduction"])


def pool(node: Node) -> str:
    (x,) = node.operands
    given = node.attributes
    # Its ceil_mode keeps a last window that lies in the padding.
    need(len(x.shape) == 4 and not given["ceil_mode"] and not given.get("divisor_override"))
    need(given.get("dilation", (1, 1)) == (1, 1))
    keywords = {name: given[name] for name in ("stride", "padding") if any(given[name])}
    if not given.get("count_include_pad", True):
        keywords["count_include_pad"] = False
    return call(f"nn.{node.op}", x, given["kernel"], **keywords)


def adaptive_pool(layer: str) -> Callable[[Node], str]:
    def spell(node: Node) -> str:
        (x,), size = node.operands, node.attributes["size"]
        # Its windows all have one size, and so are PyTorch's only where they tile the input.
        need(len(x.shape) == 4 and all(old % new == 0 for old, new in zip(x.shape[2:], size)))
        return f"{layer}({size})({x})"

    return spell


def resize(mode: str) -> Callable[[Node], str]:
    def spell(node: Node) -> str:
        (x,), size = node.operands, node.result.shape[2:]
        aligns = node.attributes.get("align_corners", False)
        # It takes the ratio from the two sizes, and never from a scale.
        axes = zip(x.shape[2:], size, node.attributes["scale"])
        need(aligns or all(old / new == 1 / scale for old, new, scale in axes))
        return call("nn.interpolate", x, size=size, mode=mode, align_corners=aligns)

    return spell


def rearrange(function: str, attribute: str) -> Callable[[Node], str]:
    def spell(node: Node) -> str:
        need(node.attributes[attribute])
        return plain(function, attribute)(node)

    return spell


def sgd(node: Node) -> str:
    x, gradient, buffer = node.operands
    given = node.attributes
    # Its first step is like any other, and it keeps a buffer even with no momentum.
    need(
        not given["maximize"]
        and (given["step"] > 1 if given["momentum"] else not given["dampening"])
    )
    keywords = {name: given[name] for name in ("momentum", "weight_decay", "dampening", "nesterov")}
    return "\n".join(
        [
            f"parameter = jt.array({x}.numpy())",
            f"optimizer = {call('jt.optim.SGD', '[parameter]', given['lr'], **keywords)}",
            f'velocity = optimizer.param_groups[0]["values"][0].assign({buffer}.detach())',
            f"optimizer.step((parameter * {gradient}).sum())",
            f"jt.stack([parameter, {'velocity' if given['momentum'] else buffer}])",
        ]
    )


# Each gives an expression, after any statements that it needs.
SPELLINGS: dict[str, Callable[[Node], str]] = {
    "acosh": plain("jt.acosh"),
    "adaptive_avg_pool2d": adaptive_pool("nn.AdaptiveAvgPool2d"),
    "adaptive_max_pool2d": adaptive_pool("nn.AdaptiveMaxPool2d"),
    "add": add,
    "avg_pool2d": pool,
    "cross_entropy": cross_entropy,
    "elu": elu,
    "flatten": plain("jt.flatten", "start_dim", "end_dim"),
    "linear": plain("nn.linear"),
    "log_softmax": softmax,
    "max_pool2d": pool,
    "mse_loss": mse_loss,
    "mul": lambda node: f"{node.operands[0]} * {other(node)}",
    "permute": rearrange("jt.transpose", "dims"),
    "prelu": prelu,
    "relu": plain("nn.relu"),
    "reshape": rearrange("jt.reshape", "shape"),
    "sgd": sgd,
    "softmax": softmax,
    "upsample_bicubic2d": resize("bicubic"),
    "upsample_bilinear2d": resize("bilinear"),
    "upsample_nearest2d": resize("nearest"),
}


def model_lines(program: Program) -> list[str]:
    labels = {node.operands[1] for node in program.nodes if node.op == "cross_entropy"}
    for value in [*program.inputs, *(node.result for node in program.nodes)]:
        is_label = value.dtype == "int64" and value in labels
        if value.elements == 0 or not (value.dtype == "float32" or is_label):
            raise NotImplementedError("Jittor is given only float32, and nothing empty")
    lines = []
    for x in [*program.inputs, *program.cotangents.values()]:
        narrowed = ".astype('int32')" if x.dtype == "int64" else ""
        lines.append(f"{x} = jt.array({x}{narrowed}{'' if x.shape else '.reshape(1)'})")
    for node in program.nodes:
        need(node.op in SPELLINGS and node.via != "detached")
        *statements, expression = SPELLINGS[node.op](node).split("\n")
        lines += [*statements, f"{node.result} = {expression}"]
    return lines


def source(program: Program, device: str) -> str:
    """Defines `compiled`. A reproducer holds this text, and needs nothing of opdrift."""
    given = ", ".join(map(str, [*program.inputs, *program.cotangents.values()]))
    results = [(str(value), value) for value in program.outputs]
    lines = model_lines(program)
    if program.leaves:
        loss = " + ".join(f"({y} * {grad}).sum()" for y, grad in program.cotangents.items())
        lines.append(f"grads = jt.grad({loss}, [{', '.join(map(str, program.leaves))}])")
        results += [(f"grads[{i}]", leaf) for i, leaf in enumerate(program.leaves)]
    fetched = (f"{name}.numpy(){'' if like.shape else '.squeeze()'}" for name, like in results)
    lines += ["jt.sync_all()", f"return [{', '.join(fetched)}]"]
    body = (f"    {line}" for line in lines)
    return "\n".join([*preamble(device), "", f"def compiled({given}):", *body, ""])


def backend(program: Program, inputs: Any, device: str) -> Any:
    scope: dict[str, Any] = {}
    exec(source(program, device), scope)
    # Jittor is lazy, so this runs only its checks of arguments, which may refuse the program.
    names = map(str, [*program.inputs, *program.cotangents.values()])
    exec("\n".join(model_lines(program)), {**scope, **dict(zip(names, inputs))})
    return scope["compiled"]
