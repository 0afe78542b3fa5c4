"""The emulator's tools: CUDA C++ to C++, and the checks on a source tree."""

import os
import random
import sys
import tarfile
from pathlib import Path

import pytest
from support import ROOT, doctor_says, run

TOOLS = ROOT / "emulator/tools"
sys.path.insert(0, str(TOOLS))
from source import SourceError, fetch, supported, unpack  # noqa: E402
from translate import TranslationError, translate  # noqa: E402


@pytest.mark.parametrize(
    ("code", "kernel"),
    [
        ("f(); k<<<1, 2>>>(x);", "k"),
        (
            "if (a < b) ns::k<T, (n > 1), m >= 2>\n<<<g<int>(n >> 1), 2>>>\n(x);",
            "ns::k<T, (n > 1), m >= 2>\n",
        ),
        ("else ::ns::S<T>::template k<A<B>><<<1, 2>>>(x);", "::ns::S<T>::template k<A<B>>"),
        ("#define L(n) \\\n  k_##n<T> \\\n <<<1, 2>>>(x)", "k_##n<T> \\\n "),
        ("(k<T>)<<<1, 2>>>(x);", "(k<T>)"),
    ],
)
def test_a_launch_is_found_whole_and_keeps_its_lines(code, kernel):
    text = translate(code)
    assert f"OPDRIFT_UNCHECKED {{ {kernel}(opdrift_arguments...); }}, " in text
    assert text.count("\n") == code.count("\n")


def test_comments_and_strings_are_left_alone():
    code = '// k<<<1, 2>>>(x)\n/* __shared__ int a; */ f("<<<", R"x(")x __shared__)x", \'"\');'
    assert translate(code) == code


def test_any_text_is_translated_or_refused_with_its_line():
    words = 'k < > <<< >>> ( ) [ ] { } , ; :: " \\ __shared__ extern struct alignas aligned_vector'
    choices = [*words.split(), "\n", "#pragma unroll", "/*", "*/", "AT_DISPATCH_X", ">>>("]
    dice = random.Random(1)
    refused = 0
    for _ in range(5000):
        code = " ".join(dice.choices(choices, k=dice.randint(1, 14)))
        try:
            assert translate(code, ("a",)).count("\n") == code.count("\n"), code
        except TranslationError as error:
            refused += str(error).split(":")[0].isdigit()
    assert 0 < refused < 5000


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    (tmp_path / "file").write_text("2.6.0")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in "top/version.txt", "top/torchgen/../../escaped", "top/docs/unused":
            archive.add(tmp_path / "file", name)
    unpack(tmp_path / "a.tar", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").rglob("*")] == ["version.txt"]
    assert not (tmp_path / "escaped").exists()


def test_a_download_with_the_wrong_checksum_is_not_kept(tmp_path, monkeypatch):
    for folder in "cuda/detail", "native/cuda", "native/cudnn", "native/ufunc", "templates":
        (tmp_path / "top/aten/src/ATen" / folder).mkdir(parents=True)
        (tmp_path / "top/aten/src/ATen" / folder / "a.h").write_text("")
    (tmp_path / "top/torchgen").mkdir()
    for name in "version.txt", "torchgen/gen.py":
        (tmp_path / "top" / name).write_text("")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(tmp_path / "top", "top")
    monkeypatch.setattr("source.addresses", lambda _: [(tmp_path / "a.tar").as_uri()])
    with pytest.raises(SourceError, match="its checksum is"):
        fetch(supported("2.6.0"), tmp_path / "kept")
    assert not (tmp_path / "kept").exists()


def test_the_headers_that_this_libtorch_ships_compile(tmp_path):
    include = Path(doctor_says(r"^LibTorch .*, in (.*)$"), "include")
    forwarders = Path(os.environ["OPDRIFT_TREE"], "emulator/include")
    if not forwarders.exists() or not (include / "ATen/native/cuda").exists():
        pytest.skip("this build has no emulator, or its LibTorch no CUDA headers")
    headers = []
    for folder in "ATen/cuda", "ATen/cuda/detail", "ATen/native/cuda":
        (tmp_path / folder).mkdir(parents=True)
        for path in sorted((include / folder).glob("*.*h")):
            (tmp_path / folder / path.name).write_text(translate(path.read_text()))
            # CUTLASS is a library of its own, and a few are parts of other headers.
            is_whole = path.stem not in (
                "CUDALoops",
                "UnpackRaw",
                "PhiloxCudaStateRaw",
                "ApplyGridUtils",
            )
            if path.suffix == ".cuh" and is_whole and "include <cutlass" not in path.read_text():
                headers.append(f"{folder}/{path.name}")
    assert len(headers) > 40
    folders = [ROOT, ROOT / "emulator/torch/overrides", forwarders, tmp_path, include]
    flags = ["-std=c++20", "-w", "-mf16c", "-Wno-c++11-narrowing", "-DAT_PER_OPERATOR_HEADERS"]
    compiler = [os.environ["CXX"], *flags, *(f"-isystem{folder}" for folder in folders)]
    prelude = ROOT / "emulator/torch/prelude.h"
    # These define names that others define too, so no source file includes both.
    first = [h for h in headers if h.endswith(("TensorModeKernel.cuh", "fused_adagrad_utils.cuh"))]
    second = [h for h in headers if h.endswith("/Normalization.cuh")]
    read = ""
    for group in first, second, [header for header in headers if header not in first + second]:
        unit = tmp_path / "all.cc"
        names = [prelude, "ATen/native/Resize.h", *group]
        unit.write_text("".join(f"#include <{name}>\n" for name in names))
        result = run(*compiler, "-fsyntax-only", "-MD", "-MF", tmp_path / "read", unit)
        assert result.returncode == 0, result.stderr[-3000:]
        read += (tmp_path / "read").read_text()
    assert "CUDALoops.cuh" in read
    assert "cuda_runtime.h" not in read.replace(f"{forwarders}/cuda_runtime.h", "")
