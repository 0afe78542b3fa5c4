"""A user's .cu file, on the emulator."""

from pathlib import Path

import opdrift
import pytest
import torch

SOURCE = Path(__file__).with_name("row_sums.cu")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    """From a copy as an editor on Windows may save it, in a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("it's a folder, é")
    for path in (SOURCE, SOURCE.with_name("warp_sum.cuh")):
        (folder / path.name).write_bytes(
            b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPDRIFT_CACHE", str(folder))
        return opdrift.load("row_sums", [folder / SOURCE.name])


def check(kernel, fault, calls=1000):
    x = torch.randn(4, 64, device=DEVICE)
    return opdrift.check(
        kernel,
        x,
        fault=fault,
        like=lambda x, fault: x.sum(-1),
        seconds=600,
        calls=calls,
        seed=1,
        sizes={4: [1, 2, 5]},
    )


def test_a_sound_kernel_passes_as_a_function_and_as_an_operator(extension):
    assert extension.row_sums(torch.ones(2, 100, device=DEVICE), 0).tolist() == [100, 100]
    for kernel in (
        lambda x, fault: extension.row_sums(x, fault),
        torch.ops.opdrift_extension.row_sums,
    ):
        summary = check(kernel, 0, calls=100)
        assert len(summary.dtypes) == 4
        assert ("ran on the emulator" in str(summary)) == (DEVICE == "cpu")


def test_faults_are_found_with_their_lines(extension):
    operator = torch.ops.opdrift_extension.row_sums
    with pytest.raises(opdrift.Mismatch, match="is over 64 and not a multiple of 64"):
        check(operator, 3)
    if DEVICE == "cpu":
        line = 1 + SOURCE.read_text().split("// STRAY")[0].count("\n")
        with pytest.raises(opdrift.Mismatch, match=rf"0 bytes past the end .*row_sums.cu:{line}\."):
            check(operator, 1)
        with pytest.raises(opdrift.Mismatch, match="threads of sumRows race in shared memory"):
            check(operator, 2)


def test_bad_sources_are_refused():
    with pytest.raises(opdrift.UsageError, match="there is no file"):
        opdrift.load("mine", ["missing.cu"])
    Path("cut.cu").write_text("void f() {\n  k<<<1, 1")
    with pytest.raises((opdrift.UsageError, RuntimeError), match=r"cut.cu.2"):
        opdrift.load("mine", "cut.cu")


TWICE = """
__global__ void doubleEach(float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= 2;
}

torch::Tensor twice(torch::Tensor x) {
  torch::Tensor y = x.clone(at::MemoryFormat::Contiguous);
  doubleEach<<<(y.numel() + 31) / 32, 32>>>(y.data_ptr<float>(), y.numel());
  return y;
}
"""


def test_sources_may_be_strings(tmp_path, monkeypatch):
    monkeypatch.setenv("OPDRIFT_CACHE", str(tmp_path))
    declaration = "torch::Tensor twice(torch::Tensor x);"
    with pytest.raises(opdrift.UsageError, match="must be names"):
        opdrift.load_inline("twice", declaration, TWICE, functions="twice(x)")
    module = opdrift.load_inline("twice", declaration, TWICE, functions="twice")
    assert module.twice(torch.arange(70.0, device=DEVICE)).tolist() == list(range(0, 140, 2))
