"""A differential test as people write it in Python: build the model, run it twice, compare.

Prints how many tests it does in a CPU-second.
"""

import sys
import time

import torch
from torch import Tensor, nn


def build() -> nn.Module:
    """The graph of corpus/seeds/report_e.ops, after its acosh."""
    return nn.Sequential(
        nn.MaxPool2d(5, stride=6),
        nn.PReLU(),
        nn.ELU(),
        nn.UpsamplingBilinear2d(scale_factor=0.4710604663167929),
        nn.Flatten(),
        nn.Linear(1, 10),
    )


def run(model: nn.Module, image: Tensor, label: Tensor) -> list[Tensor]:
    output = model(torch.acosh(image))
    loss = nn.functional.cross_entropy(output, label)
    return [output, loss, *torch.autograd.grad(loss, list(model.parameters()))]


def differs() -> bool:
    model = build()
    image, label = 1 + 3 * torch.rand(1, 1, 28, 28), torch.randint(10, (1,))
    first, second = run(model, image, label), run(model, image, label)
    return any((a - b).abs().max().item() > 0.1 for a, b in zip(first, second))


def main() -> None:
    torch.set_num_threads(1)
    differs()
    tests, start = 0, time.process_time()
    while time.process_time() - start < float(sys.argv[1]):
        if differs():
            sys.exit("two runs of one model differ")
        tests += 1
    print(tests / (time.process_time() - start))


if __name__ == "__main__":
    main()
