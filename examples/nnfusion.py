"""An adapter for Microsoft's NNFusion 0.4, on the CPU.

    opdrift fuzz --backends=examples/nnfusion.py@PYTHON

NNFusion writes a C++ project whose CMake files download their dependencies, so the one source file
is compiled here instead, with $CXX, $CXXFLAGS and $LDFLAGS. These must find Eigen, hwloc, MKL, and
the static libraries `mlas` and `threadpool` that any such project makes.
"""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

import numpy as np
import onnx
import onnx.version_converter

label = "NNFusion"
takes = "onnx"
requires = ["numpy", "onnx", "onnxruntime"]
dtypes = "f32"  # It picks every kernel from those registered for float32.
# Roughly those with a CPU kernel. Some of these names are whole families.
operators = (
    "abs,acos,add,addmm,asin,atan,avg_pool2d,batch_norm,bmm,cat,ceil,clamp,conv1d,conv2d,cos,div,"
    "dot,exp,expand,flatten,floor,linear,log,matmul,max_pool2d,maximum,mean,minimum,mm,mul,mv,neg,"
    "pad,permute,pow,relu,reshape,sigmoid,sin,slice,softmax,sqrt,squeeze,stack,sub,sum,tan,tanh,"
    "transpose,unsqueeze"
)

Arrays = dict[str, np.ndarray]

# It accepts any opset, but reads these operators as they were in 12, which its own tools export.
OPSET = 12
CHANGED = {"ReduceL2", "ReduceMean", "ReduceSum", "Split", "Squeeze", "Unsqueeze"}

# It aborts to refuse, just as when a check fails, so only the exception's words tell them apart.
REFUSAL = re.compile(
    r"No infershape or Antares IR found for op type.*"
    r"|runtime->check_env\(\)"  # It wants a GPU to work out an operand that is not a constant.
    r"|.*([Uu]nsupported|[Nn]ot support|only support|is supported|not implemented yet).*"
)
# Without a kernel it only logs this, and goes on to write an empty function. Inputs need none.
NO_KERNEL = re.compile(r"No valid kernel found:.*\(op type: (?!Parameter,)(\w+)")


def call_model() -> None:
    """Runs in a process of its own, as the generated code may crash. Each file holds one argument,
    and an output is passed as the address of a pointer, which the model aims at its own memory."""
    import ctypes
    import pathlib
    import sys

    files = [pathlib.Path(name) for name in sys.argv[1:]]
    inputs = [ctypes.create_string_buffer(f.read_bytes()) for f in files if f.suffix == ".in"]
    outputs = {f: ctypes.c_void_p() for f in files if f.suffix == ".out"}
    model = ctypes.CDLL("./model.so")
    model.cpu_init()
    model.kernel_entry(*inputs, *map(ctypes.byref, outputs.values()))
    for file, pointer in outputs.items():
        file.write_bytes(ctypes.string_at(pointer.value or 0, file.stat().st_size))
    model.cpu_free()


def compiler(*arguments: str) -> list[str]:
    """The generated project's own flags, and then the user's."""
    return [
        *shlex.split(os.environ.get("CXX", "c++")),
        *["-std=gnu++11", "-O3", "-march=native", "-pthread", "-fPIC", "-shared", "-w"],
        *shlex.split(os.environ.get("CXXFLAGS", "")),
        *arguments,
        *shlex.split(os.environ.get("LDFLAGS", "")),
        *["-Wl,--as-needed,-z,defs", "-lmlas", "-lthreadpool", "-lhwloc", "-lmkl_rt"],
    ]


def start() -> None:
    if shutil.which("nnfusion") is None:
        raise RuntimeError("build github.com/microsoft/nnfusion, and put `nnfusion` on the PATH")
    # So that a missing dependency is not later blamed on the generated code.
    source = "#include <unsupported/Eigen/CXX11/Tensor>\n#include <mkl_cblas.h>\n"
    command = compiler("-xc++", "-", "-o", os.devnull)
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"set CXXFLAGS and LDFLAGS as {__file__} says: {result.stderr[:500]}")


def converted(model: onnx.ModelProto) -> onnx.ModelProto:
    """Converts only a model that needs it, as ONNX cannot take every operator back."""
    if not any(node.op_type in CHANGED for node in model.graph.node):
        return model
    # The converter refuses `allowzero`, which means nothing unless the shape has a zero.
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "allowzero" and np.all(constants.get(node.input[1], 0)):
                attribute.i = 0
    try:
        model = onnx.version_converter.convert_version(model, OPSET)
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:
        raise NotImplementedError(f"ONNX cannot convert to opset {OPSET}: {error}") from error
    return model


def generate(folder: Path) -> None:
    command = ["nnfusion", "converted.onnx", "-f", "onnx", "-fdefault_device=CPU"]
    command += ["-fthread_num_per_node=2", "-fkernel_cache_path=./kernels.db", "-min_log_level=3"]
    # It folds constants with ONNX Runtime, through the first `python3` on the PATH.
    search = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    env = {**os.environ, "PATH": search, "NNFUSION_HOME": ".", "NNFUSION_CONTRIB": "."}
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False)
    log = (result.stdout + result.stderr).decode(errors="replace")
    if missing := NO_KERNEL.findall(log):
        raise NotImplementedError(f"no CPU kernel for {', '.join(sorted(set(missing)))}")
    if result.returncode != 0:
        exception = log.partition("what():")[2].strip()
        if refusal := REFUSAL.search(exception):
            raise NotImplementedError(refusal[0].strip())
        print(exception or log[-500:], file=sys.stderr, flush=True)
        result.check_returncode()


def parameters(described: dict[str, Any]) -> Arrays:
    """Blank arrays by name, in the order of the call, from ids like `((float32*)(inputs[2]))`."""
    found = {}
    for name, each in described.items():
        dtype, _, position = re.findall(r"\w+", each["id"])
        found[int(position)] = name, np.zeros(each["shape"], dtype.replace("char", "bool"))
    return dict(found[position] for position in sorted(found))


def backend(path: str, inputs: Arrays) -> Callable[[Arrays], list[np.ndarray]]:
    folder = Path(path).parent / "nnfusion_work"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    model = converted(onnx.load(path))
    onnx.save(model, folder / "converted.onnx")
    generate(folder)

    project = folder / "nnfusion_rt" / "cpu_codegen"
    command = compiler("-Ieigen", "-Imlas/inc", "-Ithreadpool", "nnfusion_rt.cpp", "-omodel.so")
    subprocess.run([*command, "-Wfatal-errors"], cwd=project, check=True)

    # Shapes and dtypes are NNFusion's own, so that a wrong one shows.
    signature = json.loads((project / "para_info.json").read_text())
    given, made = parameters(signature.get("input", {})), parameters(signature["output"])
    wanted = [output.name for output in model.graph.output]
    if len(made) < len(wanted) == (project / "nnfusion_rt.h").read_text().count("**"):
        raise NotImplementedError("outputs that are one tensor share a name in para_info.json")

    def run(feeds: Arrays) -> list[np.ndarray]:
        arrays = {f"{name}.in": feeds[name] for name in given}
        arrays |= {f"{name}.out": blank for name, blank in made.items()}
        for file, array in arrays.items():
            array.tofile(project / file)
        script = inspect.getsource(call_model) + "call_model()"
        subprocess.run([sys.executable, "-IS", "-c", script, *arrays], cwd=project, check=True)
        files = [f"{name}.out" for name in wanted]
        return [np.fromfile(project / f, arrays[f].dtype).reshape(arrays[f].shape) for f in files]

    return run
