"""The leaves of nested tuples, lists and dicts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any


def leaves_of(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from leaves_of(each, f"{path}[{key!r}]")
    elif isinstance(value, (list, tuple)):
        for i, each in enumerate(value):
            yield from leaves_of(each, f"{path}[{i}]")
    else:
        yield path, value


def with_leaves(value: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: with_leaves(each, leaves) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        items = [with_leaves(each, leaves) for each in value]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return items if isinstance(value, list) else tuple(items)
    return next(leaves)
