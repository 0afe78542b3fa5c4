"""The plumbing of the CUDA path, on the simulated device. The emulator tries its allowances."""

import json
import re

import pytest
from support import SEEDS, fuzz_ops, opdrift, replay, tokens, write_program

# Meets the trigger of the fault shared_mse_gradient.
SHARED_MSE = [
    "x = input f32[3] values=[1,2,3] grad",
    "t = input f32[3] fill=constant(0)",
    "y = mse_loss(x, t) reduction=none",
    "backward y f32[3] values=[1] layout=expanded(0)",
]


def test_sound_device_raises_no_finding(tmp_path):
    stats = tmp_path / "stats.json"
    result = fuzz_ops("-seed=1", "-runs=5000", f"--stats={stats}", cuda=True, cwd=tmp_path)
    assert result.returncode == 0
    assert "comparing cpu and cuda" in result.stderr
    assert json.loads(stats.read_text())["programs"] > 4500


def test_legitimate_differences_raise_no_finding(tmp_path):
    sound = {"plant": "cuda_arithmetic", "cuda": True, "cwd": tmp_path}
    ops = "--ops=elementwise,activation,softmax,reduction,scan,index,linear,loss"
    assert fuzz_ops(ops, "-seed=1", "-runs=5000", **sound).returncode == 0
    # The two sides do differ, which a plain threshold takes for a fault.
    assert tokens(fuzz_ops("--tolerance=1e-9", SEEDS / "exp.ops", **sound)) != []
    assert fuzz_ops("--tolerance=1e-9", SEEDS / "exp.ops", cuda=True).returncode == 0


def test_both_sides_are_judged():
    (alone,) = replay(SEEDS / "report_e.ops")
    (both,) = replay(SEEDS / "report_e.ops", "--backends=cpu,cuda:0", cuda=True)
    assert both["verdict"] == "agrees"
    assert both["comparisons"] == 2 * alone["comparisons"]


def test_finding_shows_both_sides_on_one_screen(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f32[1,2,3,3] fill=uniform(1,2) seed=1 layout=channels_last grad",
        "y = avg_pool2d(x) kernel=3 stride=1 padding=1",
        "backward y f32[1,2,3,3] fill=constant(1)",
    )
    text = opdrift(
        "replay", program, plant="cuda_avg_pool_gradient_channels_last", cuda=True
    ).stdout
    for part in ("cuda is wrong; cpu is right", "  cpu ", "  cuda ", "  reference ", "  bound "):
        assert part in text
    assert "between cpu and cuda: output 0, gradients 0.1" in text
    assert len(text.splitlines()) <= 24


def test_shared_fault_is_one_finding_under_cpu(tmp_path):
    program = write_program(tmp_path / "p.ops", *SHARED_MSE)
    (finding,) = replay(program, plant="shared_mse_gradient", cuda=True)[0]["findings"]
    assert (finding["signature"], finding["shared"]) == ("gradient:mse_loss:cpu", True)


def test_sticky_error_is_laid_on_its_node_and_spoils_no_other_program(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f32[1,2,3,3] fill=uniform(-1,1) seed=1 layout=channels_last",
        "w = input f32[2] values=[1,2]",
        "y = prelu(x, w)",
        "z = relu(y)",
    )
    result = opdrift(
        "replay", program, SEEDS / "relu.ops", plant="cuda_prelu_illegal_access", cuda=True
    )
    assert tokens(result) == ["crash:prelu:cuda"]
    assert "illegal memory access" in result.stdout
    assert "relu.ops: 4 of 4 comparisons agree" in result.stdout


@pytest.mark.parametrize(("cuda", "name"), [(False, "cuda"), (True, "cuda:1"), (True, "cuda:x")])
def test_naming_an_unusable_device_is_an_error(cuda, name):
    assert fuzz_ops(f"--backends=cpu,{name}", "-runs=1", cuda=cuda).returncode == 2
    assert opdrift("replay", SEEDS, f"--backends={name}", cuda=cuda).returncode == 2


def test_doctor_tries_the_device():
    assert "cuda          works" in opdrift("doctor", cuda=True).stdout


def transfers(*arguments):
    result = fuzz_ops(*arguments, cuda=True, env={"OPDRIFT_COUNT_TRANSFERS": "1"})
    counts = re.search(r"(\d+) uploads, (\d+) downloads, (\d+) waits", result.stderr)
    return [int(count) for count in counts.groups()]


def test_a_program_takes_one_upload_one_download_and_one_wait():
    program = SEEDS / "report_e.ops"
    once, twice = transfers("--ops=core", program), transfers("--ops=core", program, program)
    assert [b - a for a, b in zip(once, twice)] == [1, 1, 1]
    assert transfers("--node-by-node", program)[2] > once[2] + 16


@pytest.mark.parametrize(
    ("fault", "signature"),
    [
        ("cuda_acosh_overruns_input", "crash:acosh:cuda"),
        ("cuda_acosh_never_finishes", "hang:acosh:cuda"),
    ],
)
def test_what_shows_only_at_the_end_is_laid_on_its_node(fault, signature):
    result = fuzz_ops("--hang-seconds=1", SEEDS / "report_e.ops", plant=fault, cuda=True)
    assert tokens(result) == [signature]


def test_a_value_that_a_later_kernel_spoils_is_not_blamed_on_its_maker(tmp_path):
    lines = "x = input f32[3] values=[2,3,4]", "y = relu(x)", "z = acosh(y)"
    program = write_program(tmp_path / "p.ops", *lines)
    result = fuzz_ops(program, plant="cuda_acosh_spoils_input", cuda=True)
    assert tokens(result) == ["crash:acosh:cuda:overwrite"]


def known_on_cpu(folder, op, kind, **more):
    issue = {"id": "cpu-only", "op": op, "kinds": [kind], "backends": ["cpu"], "cause": "c", **more}
    (folder / "known.json").write_text(json.dumps({"format": 1, "issues": [issue]}))
    return f"--known={folder / 'known.json'}"


def test_a_known_cpu_fault_hides_no_cuda_fault_on_the_same_tensor(tmp_path):
    program = write_program(tmp_path / "p.ops", *SHARED_MSE)
    known = known_on_cpu(tmp_path, "mse_loss", "gradient")
    (result,) = replay(program, known, plant="shared_mse_gradient", cuda=True)
    assert [(each["signature"], each["known"], each["right"]) for each in result["findings"]] == [
        ("gradient:mse_loss:cuda", False, []),
        ("gradient:mse_loss:cpu", True, []),
    ]


def test_a_known_cpu_crash_keeps_no_program_from_cuda(tmp_path):
    known = known_on_cpu(tmp_path, "acosh", "crash", avoid=True)
    (result,) = replay(SEEDS / "report_e.ops", known, plant="cuda_acosh_overruns_input", cuda=True)
    assert result["findings"][0]["signature"] == "crash:acosh:cuda"
    assert result["left_out"] == "known crash cpu-only, on cpu only"
    assert replay(SEEDS / "report_e.ops", known)[0]["verdict"] == "unchecked"


def test_an_invalid_call_that_wants_all_memory_is_kept_from_the_gpu(tmp_path):
    def unsupported(width):
        lines = (
            "x = input f64[2,2,5] fill=constant(1)",
            f"y = pad(x) pad=[{width},5] invalid=attributes",
        )
        return replay(write_program(tmp_path / "p.ops", *lines), cuda=True)[0]["unsupported"]

    assert "all of the GPU's memory" in unsupported(2147483647)
    assert unsupported(-100) == ""


def test_the_emulator_must_be_built_to_be_named():
    result = opdrift("replay", SEEDS / "relu.ops", "--backends=cpu,cuda:emulated")
    assert result.returncode == 2
    assert "./dev build --emulated-cuda" in result.stderr


def test_an_invalid_gradient_that_is_refused_its_memory_is_no_crash(tmp_path):
    program = write_program(
        tmp_path / "a.ops",
        "x = input f32[7,1,1,2,893] fill=uniform(-1,0) seed=46052 layout=permuted(1,0,4,2,3) grad",
        "y = upsample_trilinear3d(x) scale=[1.8209328615136828,1,2.1] via=backward "
        "invalid=gradient wrong_shape=[7,1,68,2,1875]",
    )
    assert replay(program, cuda=True)[0]["verdict"] == "agrees"
