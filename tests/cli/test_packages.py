"""What users get outside the checkout."""

import os

import pytest
from support import BIN, ROOT, SEEDS, opdrift, python, run


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    configuration = f"{os.environ['OPDRIFT_TREE']}/CPackConfig.cmake"
    assert run(os.environ["CPACK"], "--config", configuration, "-B", folder).returncode == 0
    (archive,) = folder.glob("*.tar.gz")
    assert run("tar", "-C", folder, "-xf", archive).returncode == 0
    return folder / archive.name.removesuffix(".tar.gz")


def test_archive_runs_the_main_job_and_needs_nothing_of_the_checkout(unpacked, tmp_path):
    seeds = unpacked / "share/opdrift/seeds"
    arguments = "--time=2", "--ops=relu", f"--corpus={seeds}", f"--backends=cpu,torch@{python()}"
    result = run(unpacked / "bin/opdrift", "fuzz", *arguments, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for program in "opdrift", "fuzz_ops":
        assert f"{ROOT}/" not in run("ldd", unpacked / "bin" / program).stdout
        assert run(unpacked / "bin" / program, "--version").stdout.startswith("opdrift 0.")


def test_bundle_runs_on_the_hosts_own_torch_or_says_what_it_lacks(tmp_path):
    archive = tmp_path / "bundle.tar.gz"
    path = {"PATH": f"{os.path.dirname(os.environ['CPACK'])}:{os.environ['PATH']}"}
    packed = run(ROOT / "scripts/bundle.sh", os.environ["OPDRIFT_TREE"], "9.9", archive, env=path)
    assert packed.returncode == 0, packed.stderr
    assert run("tar", "-C", tmp_path, "-xf", archive).returncode == 0
    command = tmp_path / "bundle/bin/opdrift", "replay", SEEDS / "report_e.ops"
    assert "comparisons agree" in run(*command, env={"OPDRIFT_PYTHON": python()}).stdout
    lacking = run(*command, env={"OPDRIFT_PYTHON": "false"})
    assert lacking.returncode == 2
    assert "a Python that has torch 9.9" in lacking.stderr


@pytest.mark.parametrize("program", ["opdrift", "fuzz_ops"])
def test_another_libtorch_is_refused(program):
    result = run(
        BIN / program, "--help", env={"LD_PRELOAD": str(BIN.parent / "lib/libother_release.so")}
    )
    assert result.returncode == 2
    assert "is 9.8.7. Build it again" in result.stderr


@pytest.mark.parametrize(
    ("words", "choices"),
    [
        ("se", ["selftest"]),
        ("replay --sa", ["--sanitize"]),
        (
            "fuzz --ops = pool,upsample_bil",
            ["pool,upsample_bilinear2d", "pool,upsample_bilinear2d_aa"],
        ),
        ("fuzz --backends onnx", ["onnxruntime", "onnxruntime_direct"]),
        ("replay cra", []),
    ],
)
def test_completion(words, choices):
    script = opdrift("completion").stdout + f"COMP_WORDS=(opdrift {words})\n"
    script += f'COMP_CWORD={len(words.split())}; _opdrift; echo "${{COMPREPLY[@]}}"'
    assert run("bash", "-c", script).stdout.split() == choices
