"""Failing calls, which are tried first the next time."""

from __future__ import annotations

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

MOST_TRIED = 20


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class Store:
    def __init__(self, name: str, identity: str) -> None:
        self.root = Path(os.environ.get("OPDRIFT_FAILURES") or ".opdrift")
        self.folder = self.root / f"{re.sub(r'[^A-Za-z0-9_]+', '_', name)[:60]}-{digest(identity)}"

    def files(self) -> list[Path]:
        """The newest come first."""
        return sorted(self.folder.glob("*.json"), key=os.path.getmtime, reverse=True)[:MOST_TRIED]

    def keep(self, call: dict[str, Any]) -> Path:
        text = json.dumps(call, indent=2) + "\n"
        path = self.folder / f"{digest(text)}.json"
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_text(text, encoding="utf-8")
        return unfinished.replace(path)
