"""Runs the sections of scripts for opdrift, and sends back the tensors that they made.

It needs nothing but Python 3.8 and the framework that the scripts import. A message is its length
in eight bytes, and then JSON. After a zero byte, a reply goes on with its tensors as float64.
"""

from __future__ import annotations

import array
import fcntl
import glob
import importlib.metadata
import importlib.util
import json
import linecache
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import types
import warnings
from typing import Any

FOLDER_PREFIX = "opdrift-worker-"


def version_of(module: str) -> str | None:
    if importlib.util.find_spec(module) is None:
        return None
    for package in (module, module + "-gpu"):
        try:
            return importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
    return str(importlib.import_module(module).__version__)


def find_queries() -> list[tuple[str, str]]:
    """The members that take no argument and answer with something other than a tensor."""
    torch = importlib.import_module("torch")
    samples = {"tensor": torch.ones(1), "dtype": torch.float32, "device": torch.device("cpu")}
    queries = []
    for owner, sample in samples.items():
        for name in dir(sample):
            if name.startswith("_") or name.endswith("_"):
                continue
            try:
                member = getattr(sample.clone() if owner == "tensor" else sample, name)
                answer = member() if callable(member) else member
            except Exception:  # It needs arguments, or another kind of tensor.
                continue
            acts = answer is None and callable(member)
            parts = answer if isinstance(answer, (tuple, list)) else [answer]
            if not acts and not any(map(torch.is_tensor, parts)):
                queries.append((owner, name))
    return queries


def require_onnxruntime_on_gpu() -> None:
    """CUDA is listed as available even if it does not load, and a session then takes the CPU."""
    onnx, runtime = map(importlib.import_module, ["onnx", "onnxruntime"])
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "trial", [x], [y])
    model = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    wanted = "CUDAExecutionProvider"
    session = runtime.InferenceSession(model.SerializeToString(), providers=[wanted])
    assert session.get_providers()[0] == wanted, "it needs an onnxruntime-gpu that finds CUDA"


def claim_folder() -> str:
    """A scratch folder. Workers are often killed, so each clears away those that nobody holds."""
    for old in glob.glob(os.path.join(glob.escape(tempfile.gettempdir()), FOLDER_PREFIX + "*")):
        try:
            with open(os.path.join(old, "held")) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(old)
        except OSError:
            continue
    folder = tempfile.mkdtemp(prefix=FOLDER_PREFIX)
    draft = os.path.join(folder, "draft")
    fcntl.flock(os.open(draft, os.O_CREAT), fcntl.LOCK_EX)
    os.rename(draft, os.path.join(folder, "held"))
    return folder


def forget_output() -> None:
    """A finding quotes the output, which should be only that of the section that failed."""
    if os.readlink("/proc/self/fd/1").startswith("/memfd:"):  # And not a wrapper's log.
        os.ftruncate(1, 0)


def read_tensor(tensor: Any, values: array.array[float]) -> dict[str, Any] | None:
    if tensor is None:
        return None
    header = {"dtype": str(tensor.dtype).replace("torch.", ""), "shape": list(tensor.shape)}
    if hasattr(tensor, "storage_offset"):
        header.update(strides=list(tensor.stride()), offset=tensor.storage_offset())
        values.fromlist(tensor.detach().cpu().double().reshape(-1).tolist())
    else:
        values.frombytes(tensor.astype("float64").tobytes())
    return header


def describe(error: BaseException) -> dict[str, Any]:
    """The innermost cause, as frameworks wrap it in pages of advice."""
    kinds = [type(error).__name__]
    while True:
        inner = getattr(error, "inner_exception", None) or error.__cause__
        if not isinstance(inner, BaseException) or len(kinds) > 16:
            break
        error = inner
        kinds.append(type(error).__name__)
    status = error.returncode if isinstance(error, subprocess.CalledProcessError) else 0
    return {"kinds": kinds, "message": str(error), "status": status}


class Worker:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.channel = socket.socket(fileno=descriptor).makefile("rwb")
        self.folder = ""
        self.key = None
        self.scope: dict[str, Any] = {}
        self.sources: list[str] = []
        self.sections = 0
        self.threads = 0

    def send(self, message: dict[str, Any], values: bytes = b"") -> None:
        body = json.dumps(message).encode() + b"\0" + values
        self.channel.write(struct.pack("<Q", len(body)) + body)
        self.channel.flush()

    def serve(self) -> None:
        while length := self.channel.read(8):
            request = json.loads(self.channel.read(struct.unpack("<Q", length)[0]))
            if "modules" in request:
                self.inspect(request)
            else:
                self.run(request)
        shutil.rmtree(self.folder, ignore_errors=True)

    def inspect(self, request: dict[str, Any]) -> None:
        versions = {module: version_of(module) for module in request["modules"]}
        queries = find_queries() if request["queries"] and all(versions.values()) else []
        self.send({"python": sys.version.split()[0], "versions": versions, "queries": queries})

    def execute(self, code: str) -> None:
        # TorchScript and torch.compile read a function's source.
        self.sections += 1
        name = f"repro_{self.sections}.py"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        self.sources.append(name)
        exec(compile(code, name, "exec", dont_inherit=True), self.scope)

    def start_afresh(self) -> None:
        if not self.folder:
            self.folder = claim_folder()
            # Else each program would stay in the user's own cache for good.
            os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(self.folder, "inductor"))
        torch = sys.modules.get("torch")
        if torch:
            self.threads = self.threads or torch.get_num_threads()
            if torch.get_num_threads() != self.threads:  # A program has asked for others.
                torch.set_num_threads(self.threads)
        while self.sources:
            linecache.cache.pop(self.sources.pop(), None)
        module = sys.modules["repro"] = types.ModuleType("repro")
        module.__file__ = os.path.join(self.folder, "repro.py")
        self.scope = vars(module)
        self.scope["require_onnxruntime_on_gpu"] = require_onnxruntime_on_gpu

    def run(self, request: dict[str, Any]) -> None:
        is_compiled = request["key"] == self.key
        if not is_compiled:
            self.start_afresh()
        self.key = None
        for number, section in enumerate(request["sections"]):
            values = array.array("d")
            forget_output()
            try:
                if not (is_compiled and section["kept"]):
                    self.execute(section["code"])
                tensors = [read_tensor(eval(e, self.scope), values) for e in section["readings"]]
            except Exception as error:
                self.send({"section": number, "error": describe(error)})
                return
            self.send({"section": number, "tensors": tensors}, values.tobytes())
        self.key = request["key"] or None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.path[:] = [path for path in sys.path if path != "/"]
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"):
        os.environ.setdefault(variable, "1")
    # With these, torch.compile and TorchScript would run in eager mode and say nothing.
    for variable in ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE", "PYTORCH_JIT"):
        os.environ.pop(variable, None)
    # Jittor would download these two on its first start.
    for variable in ("use_mkl", "use_mpi"):
        os.environ.setdefault(variable, "0")
    Worker(int(sys.argv[1])).serve()
