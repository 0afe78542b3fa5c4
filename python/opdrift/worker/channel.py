"""Messages to and from opdrift. core/backends/python/protocol.h is the other end.

A message is its length in eight bytes, then JSON, a zero byte, and its tensors as float64.
Where a run is goes through shared memory, which costs less and outlives a crash.
"""

from __future__ import annotations

import json
import mmap
import os
import socket
import struct
from typing import Any

from .errors import Errors

LENGTH = struct.Struct("<Q")
# As SharedPlace in core/backends/python/interpreter.cc.
PLACE = struct.Struct("<Qi???x64s")


class Channel:
    def __init__(self, descriptor: int, place: int) -> None:
        self.place = mmap.mmap(place, PLACE.size)
        os.close(place)
        self.steps = 0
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

    def enter(
        self,
        errors: Errors = Errors.REPORTED,
        node: int = -1,
        stage: str = "",
        backward: bool = False,
        slow: bool = False,
    ) -> None:
        """Says where the run now is, so that a failure, a death or a hang can be attributed."""
        self.errors = errors
        self.steps += 1
        optional = errors is Errors.IGNORED
        PLACE.pack_into(self.place, 0, self.steps, node, backward, slow, optional, stage.encode())

    def add(
        self, role: str, node: int, tensor: tuple[dict[str, Any], bytes], operand: int = 0
    ) -> None:
        header, values = tensor
        header.update(role=role, node=node, operand=operand)
        self.pending.setdefault("tensors", []).append(header)
        self.buffers.append(values)

    def send_stage(self, name: str, role: str = "judged", **flags: bool) -> None:
        """Sends the tensors so far as one stage's. The run goes on."""
        self.send(stage={"name": name, "role": role, **flags})
