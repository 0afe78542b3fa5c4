"""The wheel's files, its command, its pytest plug-in, and the examples of the manual."""

import json
import re
import subprocess
from pathlib import Path

import opdrift

PACKAGE = Path(opdrift.__file__).parent
TESTS = """
import ctypes, opdrift, torch

def crashes(x):
    return ctypes.string_at(0) if x.shape[0] > 4 else x.sin()

def test_crash():
    opdrift.check(crashes, torch.randn(4), like=torch.sin)

def test_sound():
    opdrift.check(torch.sin, torch.randn(4), like=torch.sin, calls=20, seconds=1e-9)
"""


def test_it_needs_no_library_of_the_machine_but_the_c_library():
    assert (PACKAGE / "py.typed").exists()
    for binary in [*PACKAGE.glob("bin/*"), PACKAGE / "lib/libopdrift_kernel.so"]:
        listed = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
        for name, path in re.findall(r"(\S+) => (.*?) \(", listed):
            is_system = re.match(r"lib(c|m|dl|rt|pthread|resolv)\.so", name)
            assert is_system or Path(path).resolve().is_relative_to(PACKAGE.resolve()), listed
        assert "not found" not in listed


def test_the_command_fuzzes_this_environments_torch(command):
    result = command(
        "opdrift", "fuzz", "--time=3", "--jobs=1", "--ops=elu", "--seed=1", PATH="/nowhere"
    )
    summary = json.loads(Path("opdrift-out/summary.json").read_text())
    assert result.returncode == 0, result.stdout + result.stderr
    assert summary["operators"]["elu"]["compared_on"] == ["torch"]
    assert command("opdrift", "doctor").returncode == 0


def test_pytest_goes_on_past_a_crash_and_takes_the_options(command):
    Path("test_mine.py").write_text(TESTS)
    result = command("python", "-m", "pytest", "--opdrift-seconds=300", "--opdrift-seed=41")
    assert "1 failed, 1 passed" in result.stdout
    assert "crashes crashes, only when x.shape[0] is over 4" in result.stdout
    assert re.search(r"sin: 2\d of 2\d calls compared .* seed=41", result.stdout)
    assert command("python", "-m", "pytest", "--opdrift-seconds=-1").returncode == 4


def test_a_campaign_on_one_kernel_has_the_usual_statuses(command):
    Path("test_mine.py").write_text(TESTS.replace("like=torch.sin)", "like=torch.sin, calls=20)"))
    Path("script.py").write_text("print('no check here')")
    statuses = {
        "test_mine.py::test_crash": 1,
        "test_mine.py::test_sound": 0,
        "missing.py": 2,
        "script.py": 3,
    }
    for target, status in statuses.items():
        assert command("opdrift", "check", target, "--time=300").returncode == status


def test_a_private_device_gets_a_table_of_its_support(command, root):
    (example,) = re.findall("^opdrift fuzz .*", (root / "docs/own-device.md").read_text(), re.M)
    result = command(
        *example.split(),
        "--jobs=1",
        "--seed=1",
        PYTHONPATH=str(root / "tests/preload/python"),
    )
    assert result.returncode == 1, result.stdout + result.stderr
    support = json.loads(Path("opdrift-out/summary.json").read_text())["support"]["torch:toy"]
    assert [support[op]["state"] for op in ("elu", "softmax", "relu")] == [
        "wrong",
        "lacking",
        "partial",
    ]
    assert (support["relu"]["runs"], support["relu"]["lacks"]) == (["f32"], ["f64"])
    assert re.search(r"softmax +lacking", result.stdout)
    assert 'id="support"' in Path("opdrift-out/report.html").read_text()


def test_a_kernel_and_a_model_are_checked_on_a_private_device(command, root):
    Path("on_toy.py").write_text(
        "import opdrift, pytest, torch, toy_device\n"
        "from torch import nn\n"
        "x = torch.randn(4, 8)\n"
        "assert opdrift.check(torch.sin, x.to('toy'), like=torch.sin, calls=30, "
        "seconds=300).gradients\n"
        "with pytest.raises(opdrift.Mismatch, match='first wrong in 1, on toy, in the forward'):\n"
        "    opdrift.check_model(nn.Sequential(nn.Linear(8, 8), nn.ELU()), x, "
        "backends=['cpu', 'toy'])\n"
    )
    result = command("python", "on_toy.py", PYTHONPATH=str(root / "tests/preload/python"))
    assert result.returncode == 0, result.stderr


def test_the_examples_of_the_manual_run(command, root):
    for page in ("README.md", "docs/own-kernel.md", "docs/own-model.md"):
        blocks = re.findall(
            r"```python\n(import opdrift.*?)```", (root / page).read_text(), re.DOTALL
        )
        assert blocks
        for number, block in enumerate(blocks):
            Path(f"test_{Path(page).stem.replace('-', '_')}_{number}.py").write_text(block)
    result = command("python", "-m", "pytest", "--opdrift-seconds=2", "--opdrift-seed=1")
    assert result.returncode == 0, result.stdout
