"""What a GPU host adds, on the simulated device and with stand-ins for NVIDIA's programs."""

import json
import os
import re

import pytest
from campaign import Campaign
from support import SEEDS, case_in, fuzz_ops, opdrift, python, replay, report, run, write_program

POOL = [
    "x = input f32[1,2,3,3] fill=uniform(1,2) seed=1 layout=channels_last grad",
    "a = tanh(x)",
    "y = avg_pool2d(a) kernel=3 stride=1 padding=1",
    "backward y f32[1,2,3,3] fill=constant(1)",
]
WRONG_POOL = "cuda_avg_pool_gradient_channels_last"
CUPTI = {"OPDRIFT_SIMULATE_CUPTI": "free"}


def on_path(folder, name, script):
    (folder / name).write_text("#!/bin/sh\n" + script)
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture
def cupti():
    if "without the CUDA Toolkit" in opdrift("doctor", "--backends=cuda", cuda=True).stdout:
        assert not os.environ.get("CI"), "CI must compile against the toolkit"
        pytest.skip("built without the CUDA Toolkit's headers")


@pytest.mark.usefixtures("cupti")
def test_report_names_the_device_and_the_culprits_kernels(tmp_path):
    env = {**CUPTI, **on_path(tmp_path, "nvidia-smi", "echo 'NVIDIA H100, 580.65.06, 9.0'")}
    program = write_program(tmp_path / "p.ops", *POOL)
    _, folder = report(program, tmp_path, plant=WRONG_POOL, cuda=True, env=env)
    (whole,) = replay(program, plant=WRONG_POOL, cuda=True, env=env)
    for kernels in case_in(folder)["kernels"], whole["findings"][0]["kernels"]:
        assert "simulated::avg_pool2d_backward()" in kernels
        assert not [name for name in kernels if "tanh" in name]
    issue = (folder / "issue.md").read_text()
    assert "CUDA runtime: 13.0" in issue
    assert "no kernels for the compute capability 9.0" in issue
    for words in "avg_pool2d_backward()", "H100, compute capability 9.0", "Driver: 580.65.06":
        assert words in issue


def test_a_witness_is_tried_again_on_another_gpu(tmp_path):
    program = write_program(tmp_path / "p.ops", *POOL)
    entry = {"id": "mine", "op": "avg_pool2d", "kinds": ["gradient"], "cause": "Planted."}
    entry["program"] = program.read_text().splitlines()
    (tmp_path / "k.json").write_text(json.dumps({"format": 2, "issues": [entry]}))
    for gpu, trials in ("H100", 1), ("H100", 1), ("A100", 2):
        env = on_path(tmp_path, "nvidia-smi", f"echo 'NVIDIA {gpu}, 580.65.06, 8.0'")
        env["OPDRIFT_CACHE"] = str(tmp_path)
        (result,) = replay(
            program, f"--known={tmp_path}/k.json", plant=WRONG_POOL, cuda=True, env=env
        )
        assert result["verdict"] == "known"
        assert (
            sum(len(each.read_text().splitlines()) for each in (tmp_path / "witnesses").iterdir())
            == trials
        )


@pytest.mark.usefixtures("cupti")
def test_kernels_are_feedback(tmp_path):
    def features(env):
        result = fuzz_ops("-runs=0", SEEDS, "--ops=core", cuda=True, env=env, cwd=tmp_path)
        return int(re.search(r"INITED.* ft: (\d+)", result.stderr)[1])

    assert features(CUPTI) > features({}) + 10


@pytest.mark.usefixtures("cupti")
def test_profiler_that_holds_cupti_costs_only_the_names():
    env = {"OPDRIFT_SIMULATE_CUPTI": "taken"}
    result = opdrift("doctor", "--backends=cuda", cuda=True, env=env)
    assert result.returncode == 0
    assert "a profiler or a debugger holds CUPTI" in result.stdout


# It runs the program, and reports an error if the run stopped.
SANITIZER = """
while [ "${1#--}" != "$1" ]; do shift; done
[ "$PYTORCH_NO_CUDA_MEMORY_CACHING" = 1 ] || exit 3
said=$(OPDRIFT_PLANT=$HIDDEN_FAULT "$@")
echo "$said"
[ -n "$said" ] || exec echo '========= ERROR SUMMARY: 0 errors'
echo '========= Invalid __global__ write of size 4 bytes'
echo '=========     at prelu_kernel()+0x70'
echo '========= ERROR SUMMARY: 1 error'
"""


def test_sanitizers_error_becomes_a_finding_on_its_node(tmp_path):
    env = on_path(tmp_path, "compute-sanitizer", SANITIZER)
    lines = POOL[0], "w = input f32[2] values=[1,2]", "a = prelu(x, w)", "y = relu(a)"
    program = write_program(tmp_path / "p.ops", *lines)
    options = {"cuda": True, "plant": "none"}
    assert replay(program, "--sanitize", env=env, **options)[0]["verdict"] == "agrees"
    env["HIDDEN_FAULT"] = "cuda_prelu_illegal_access"
    (finding,) = replay(program, "--sanitize", env=env, **options)[0]["findings"]
    assert finding["signature"] == "crash:prelu:cuda:memcheck"
    assert "Invalid __global__ write of size 4 bytes" in finding["message"]


def test_tensors_with_allocations_of_their_own_give_the_same_values():
    results = replay(SEEDS, cuda=True, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    assert {result["verdict"] for result in results} == {"agrees"}


def test_sanitizer_that_cannot_run_is_an_error_and_no_pass(tmp_path):
    program = SEEDS / "relu.ops"
    idle = on_path(tmp_path, "compute-sanitizer", "echo '========= Error: Device not supported'")
    for options, words in [
        ({}, "needs the backend cuda"),
        ({"cuda": True, "env": idle}, "checked nothing: Error: Device not supported"),
    ]:
        result = opdrift("replay", "--sanitize", program, **options)
        assert result.returncode == 2
        assert words in result.stderr


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_selftest_catches_what_it_plants(device, tmp_path):
    result = opdrift("selftest", "--time=2", "--ops=core", "--out", tmp_path, cuda=device == "cuda")
    assert result.returncode == 0, result.stdout
    text = (tmp_path / "selftest.txt").read_text()
    assert text.count(f":{device} is caught") == 7
    assert re.search(r"^softmax .* 0\.\d\d$", text, re.MULTILINE)
    assert re.search(r"\d+ a second", text)


def test_selftest_reports_what_its_fuzzing_finds(tmp_path):
    arguments = "--time=2", "--ops=avg_pool2d", "--out", tmp_path
    result = opdrift("selftest", *arguments, plant=WRONG_POOL, cuda=True)
    assert result.returncode == 1
    assert "gradient:avg_pool2d:cuda" in result.stdout


def test_an_interrupted_selftest_does_not_pass(tmp_path):
    with Campaign(tmp_path, "--ops=relu", command=("selftest", "--time=600")) as campaign:
        status, out, _ = campaign.finish(programs=1)
    assert status == 3
    assert re.search("MISSED  fuzzing: .* interrupted", out)


def test_selftest_fails_if_it_leaves_out_a_gpu(tmp_path):
    env = on_path(tmp_path, "nvidia-smi", "echo 'NVIDIA A100, 580.65.06, 8.0, Default'")
    arguments = "--time=1", "--ops=relu", "--out", tmp_path / "out"
    result = opdrift("selftest", *arguments, env=env)
    assert result.returncode == 3
    assert "MISSED  the GPU was not tested" in result.stdout
    assert "the GPU is not being tested" in result.stderr
    assert opdrift("selftest", *arguments, "--backends=cpu", env=env).returncode == 0


def test_reproducers_turn_off_what_the_run_turned_off(tmp_path):
    program = write_program(tmp_path / "p.ops", *POOL)
    _, folder = report(program, tmp_path, plant=WRONG_POOL, cuda=True)
    script = (folder / "repro.py").read_text()
    # A torch without CUDA has the settings too, and stops at the first tensor.
    preamble = script[: script.rindex("\n", 0, script.index('device="cuda"'))]
    settings = (
        "allow_tf32",
        "allow_fp16_reduced_precision_reduction",
        "allow_bf16_reduced_precision_reduction",
    )
    probe = ", ".join(["torch.backends.cudnn.allow_tf32", *(f"matmul.{name}" for name in settings)])
    assert run(python(), "-c", f"{preamble}\nprint({probe})").stdout == "False False False False\n"
    assert len(re.findall(r"setAllow\w+\(false\)", (folder / "repro.cpp").read_text())) == 4
