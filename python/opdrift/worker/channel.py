"""Messages to and from opdrift. core/backends/python/protocol.h is the other end.

A message is its length in eight bytes, then JSON, a zero byte, and its tensors as float64.
"""

from __future__ import annotations

import json
import os
import socket
import struct
from typing import Any

from .errors import Errors

LENGTH = struct.Struct("<Q")


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.socket = socket.socket(fileno=descriptor)
        self.reader = self.socket.makefile("rb")
        self.pending: dict[str, Any] = {}
        self.buffers: list[bytes] = []
        self.errors = Errors.REPORTED

    def receive(self) -> tuple[bytes, memoryview] | None:
        length = self.reader.read(LENGTH.size)
        if not length:
            return None
        body = bytearray(self.reader.read(LENGTH.unpack(length)[0]))
        end = body.index(0)
        # A copy, as the values must be aligned.
        return bytes(body[:end]), memoryview(body[end + 1 :])

    def send(self, **fields: Any) -> None:
        """Sends these, with the tensors that were made since the last message."""
        header = json.dumps({**self.pending, **fields}).encode() + b"\0"
        length = LENGTH.pack(len(header) + sum(map(len, self.buffers)))
        self.socket.sendall(b"".join([length, header, *self.buffers]))
        self.discard()

    def discard(self) -> None:
        self.pending = {}
        self.buffers = []

    def enter(self, errors: Errors = Errors.REPORTED, **place: Any) -> None:
        """Says where the run now is, so that a death or a hang there can be attributed."""
        self.errors = errors
        self.send(enter={**place, "optional": errors is Errors.IGNORED})

    def add(
        self, role: str, node: int, tensor: tuple[dict[str, Any], bytes], operand: int = 0
    ) -> None:
        header, values = tensor
        header.update(role=role, node=node, operand=operand)
        self.pending.setdefault("tensors", []).append(header)
        self.buffers.append(values)

    def name_stage(self, name: str, role: str = "judged", **flags: bool) -> None:
        """Marks the tensors of the next message as one stage's."""
        self.pending["stage"] = {"name": name, "role": role, **flags}
