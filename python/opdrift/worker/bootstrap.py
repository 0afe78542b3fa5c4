"""Starts a worker. The package's sources come in a file of JSON, as nothing is installed."""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import importlib.util
import json
import sys


class Sources(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    def __init__(self, files: dict[str, str]) -> None:
        self.files = files

    def get_filename(self, fullname: str) -> str:
        stem = fullname.replace(".", "/")
        return f"{stem}/__init__.py" if f"{stem}/__init__.py" in self.files else f"{stem}.py"

    def get_data(self, path: str) -> bytes:
        return self.files[path].encode()

    def find_spec(self, fullname: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        is_ours = self.get_filename(fullname) in self.files
        return importlib.util.spec_from_loader(fullname, self) if is_ours else None


if __name__ == "__main__":
    # Python has put the folder of this file's name first, which is the root.
    sys.path[:] = [path for path in sys.path if path != "/"]
    with open(int(sys.argv[2]), encoding="utf-8") as file:
        sys.meta_path.insert(0, Sources(json.load(file)))
    importlib.import_module("opdrift.worker.server").serve(int(sys.argv[1]), int(sys.argv[3]))
