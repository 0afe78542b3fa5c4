"""What a check raises."""


class Mismatch(AssertionError):
    """The kernel or the model is wrong. The message has the smallest failing call."""

    __module__ = "opdrift"


class Unchecked(AssertionError):
    """Too little was compared for the check to pass."""

    __module__ = "opdrift"


class UsageError(ValueError):
    """The check cannot be made as it was asked for."""

    __module__ = "opdrift"


def describe(error: BaseException) -> str:
    """An exception in one line."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:200]}" if lines else type(error).__name__
