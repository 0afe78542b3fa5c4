"""torch.compile with its default backend, Inductor."""

label = "torch.compile"
backend = "inductor"


def start(device: str) -> None:
    """A C++ compiler or a Triton that does not work is no fault of a program's."""
    import torch

    torch.compile(lambda x: x + 1)(torch.ones(64, device=device))
