"""A backend that is Inductor, and writes the operators of each fused kernel to $FUSION_LOG."""

import os
from typing import Any

backend = "inductor"
rounds = 1
batch_size = int(os.environ["FUSION_BATCH_SIZE"])


def log(kernels: list[Any]) -> list[Any]:
    with open(os.environ["FUSION_LOG"], "a") as file:
        for kernel in kernels:
            origins = {node for part in kernel.get_nodes() for node in part.node.get_origins()}
            print(
                *sorted(str(node.target) for node in origins if node.op != "placeholder"), file=file
            )
    return kernels


def start() -> None:
    from torch._inductor import config

    config._post_fusion_custom_pass = log
    config.force_disable_caches = True
