"""PyTorch's core CUDA kernels, from ./dev to a report. It builds them, so it is run alone."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, SEEDS, case_in, doctor_says, run, tokens, write_program

pytestmark = pytest.mark.skipif(
    not os.environ.get("OPDRIFT_TEST_EMULATOR"), reason="./dev test runs these, where it has conda"
)
BOTH = "--backends=cpu,cuda:emulated"
KERNELS = "aten/src/ATen/native/cuda"
POOL = [
    "x = input f32[1,2,3,3] fill=uniform(1,2) seed=1 layout=channels_last grad",
    "y = avg_pool2d(x) kernel=3 stride=1 padding=1",
    "backward y f32[1,2,3,3] fill=ramp(1,1)",
]


def dev(*arguments):
    return run(ROOT / "dev", *arguments)


def built(*arguments):
    result = dev("build", *arguments)
    assert result.returncode == 0, result.stderr[-3000:]
    return Path(result.stdout.splitlines()[-1]), re.findall(r"Building .*/(\S+)\.o", result.stderr)


def copy_of_programs(folder, to):
    shutil.copytree(folder, to / "bin")
    (to / "lib").mkdir()
    shutil.copy(folder / "../lib/libopdrift_emulated_cuda.so", to / "lib")
    return to / "bin"


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    torch = doctor_says(r"^LibTorch .*, in (.*)$")
    yield copy_of_programs(built("--emulated-cuda")[0], tmp_path_factory.mktemp("stock"))
    built("--emulated-cuda")
    # The other tests share the tree, and expect it to be for their LibTorch.
    built("--torch", torch)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    fetched = dev("torch-source").stdout.splitlines()[-1]
    return Path(shutil.copytree(fetched, tmp_path_factory.mktemp("my checkout") / "pytorch"))


def edit(path, sound, faulty):
    text = path.read_text()
    assert sound in text
    path.write_text(text.replace(sound, faulty))


@pytest.fixture(scope="module")
def faulty(stock, checkout, tmp_path_factory):
    kernels = checkout / KERNELS
    edit(kernels / "AveragePool2d.cu", "hend = min(hend, height);", "hend = min(hend, height + 1);")
    edit(kernels / "UpSampleBicubic2d.cu", "grad_input.zero_();", "")
    edit(kernels / "Loss.cu", "__syncthreads();", "")
    edit(
        kernels / "AdaptiveMaxPooling2d.cu", "gpuAtomicAddNoReturn(", "[](T* p, T v) { *p += v; }("
    )
    expm1 = "std::expm1(aop * negiptcoef)"
    edit(kernels / "ActivationEluKernel.cu", expm1, f"({expm1} + 1 - 1)")
    edit(kernels / "Blas.cpp", "opmath_t alpha_val = alpha.to", "opmath_t alpha_val = 2 * alpha.to")
    before = {path: path.stat().st_mtime_ns for path in checkout.rglob("*")}
    folder, compiled = built("--torch-source", checkout)
    assert sorted(compiled) == [
        "ActivationEluKernel.cu",
        "AdaptiveMaxPooling2d.cu",
        "AveragePool2d.cu",
        "Blas.cpp",
        "Loss.cu",
        "UpSampleBicubic2d.cu",
    ]
    assert {path: path.stat().st_mtime_ns for path in checkout.rglob("*")} == before
    return copy_of_programs(folder, tmp_path_factory.mktemp("faulty"))


def replay(programs, *arguments):
    return json.loads(run(programs / "opdrift", "replay", "--json", *arguments).stdout)


def test_dev_fuzz_is_quiet_on_the_stock_source(stock, tmp_path):
    result = dev("fuzz", "--emulated-cuda", "--time=15", "--seed=1", "--out", tmp_path)
    assert result.returncode == 0, result.stdout
    assert "using PyTorch 2.6.0" in result.stderr
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["emulated"]
    assert summary["programs"] > 0
    assert all(each["emulated"] == (each["backend"] == "cuda") for each in summary["findings"])


def test_every_core_seed_runs_and_agrees(stock):
    core = json.loads(run(stock / "opdrift", "ops", "--json", "--ops=core").stdout)
    seeds = [SEEDS / f"{op['name']}.ops" for op in core if op["family"] != "view"]
    for result in replay(stock, BOTH, *seeds, SEEDS / "report_e.ops"):
        assert (result["verdict"], result["unsupported"]) == ("agrees", ""), result["file"]


def test_a_kernel_that_is_not_built_is_not_supported(stock):
    seeds = [SEEDS / f"{op}.ops" for op in ("erf", "layer_norm", "huber_loss", "prod", "dropout")]
    for result in replay(stock, "--backends=cuda:emulated", *seeds):
        assert (result["findings"], bool(result["unsupported"])) == ([], True), result["file"]
        assert "not supported" in result["not_comparable"]
        assert "report a bug" not in result["unsupported"]
    assert run(stock / "opdrift", "coverage", seeds[0]).returncode == 3
    doctor = run(stock / "opdrift", "doctor").stdout
    assert "cuda:emulated works" in doctor
    assert re.search(r"^Missing .* erf,", doctor, re.MULTILINE)
    assert " max_pool2d," not in doctor


def test_each_known_fault_of_a_built_kernel_still_shows(stock, tmp_path):
    shown = 0
    for name in "known/cuda.json", "known/other_releases.json":
        for issue in json.loads((ROOT / "oracles" / name).read_text())["issues"]:
            # Emulation cannot reach fused attention.
            if issue["op"] == "scaled_dot_product_attention" and "program" not in issue:
                continue
            # These were found on a later release.
            if name == "known/other_releases.json" and issue.get("last_release") != "2.6":
                continue
            program = tmp_path / "p.ops"
            program.write_text("\n".join(issue["program"]) + "\n")
            backend = "--backends=" + issue["backends"][0].replace("cuda", "cuda:emulated")
            (bare,) = replay(stock, backend, "--known=off", program)
            if bare["unsupported"]:
                continue
            assert bare["verdict"] == "finding", issue["id"]
            assert replay(stock, backend, program)[0]["verdict"] == "known", issue["id"]
            shown += 1
    assert shown >= 20


def test_a_report_says_that_it_is_emulated_and_its_script_is_for_a_gpu(stock, tmp_path):
    program = write_program(tmp_path / "p.ops", *POOL)
    result = run(stock / "opdrift", "report", program, BOTH, "--known=off", "--out", tmp_path)
    folder = Path(result.stdout.splitlines()[-1]).parent
    case = case_in(folder)
    assert (case["signature"], case["emulated"]) == ("gradient:avg_pool2d:cuda", True)
    assert (case["reproduced"], case["emulation"]["doubts"]) == (10, [])
    issue = (folder / "issue.md").read_text()
    assert "has not been run on a GPU" in issue
    assert (
        f"avg_pool2d_backward_out_cuda_frame_nhwc, launched at {KERNELS}/AveragePool2d.cu:" in issue
    )
    script = (folder / "repro.py").read_text()
    assert 'device="cuda"' in script
    assert "opdrift" not in script
    assert "has not been run on a GPU" in script
    assert run(sys.executable, "-m", "py_compile", folder / "repro.py").returncode == 0


def test_a_cpu_that_accepts_an_invalid_call_is_not_called_right(stock, tmp_path):
    issues = json.loads((ROOT / "oracles/known/cuda.json").read_text())["issues"]
    (issue,) = (each for each in issues if each["id"] == "cuda-average-pool-backward-unchecked")
    (tmp_path / "p.ops").write_text("\n".join(issue["program"]))
    (result,) = replay(stock, BOTH, tmp_path / "p.ops")
    assert result["findings"]
    assert all(finding["right"] == [] for finding in result["findings"])


def test_coverage_lists_the_lines_that_no_program_reaches(stock, checkout, tmp_path):
    lines = (checkout / KERNELS / "AveragePool2d.cu").read_text().splitlines()
    planar = 1 + next(i for i, line in enumerate(lines) if "pw = index % pooled_width" in line)
    channels_last = 1 + next(i for i, line in enumerate(lines) if "c = index % channels" in line)

    def missed(program):
        text = run(stock / "opdrift", "coverage", program).stdout
        ranges = re.search(
            r"/AveragePool2d.cu\n  device: \d+ of \d+ lines reached; never (.*)", text
        )[1]
        ends = [[int(end) for end in each.split("-")] for each in ranges.split(", ")]
        return {n for n in (planar, channels_last) if any(e[0] <= n <= e[-1] for e in ends)}

    def pool(layout):
        # Forward alone: the known fault in backward would be tried in both layouts.
        x = f"x = input f32[1,2,3,3] fill=uniform(1,2) seed=1 {layout}"
        return write_program(tmp_path / "p.ops", x, POOL[1])

    assert missed(SEEDS / "relu.ops") == {planar, channels_last}
    assert missed(pool("")) == {channels_last}
    assert missed(pool("layout=channels_last")) == {planar}


def test_the_kernels_blocks_are_feedback(stock, tmp_path):
    def features(*options):
        result = run(stock / "fuzz_ops", BOTH, "-runs=0", SEEDS, *options, cwd=tmp_path)
        return int(re.search(r"INITED.* ft: (\d+)", result.stderr)[1])

    assert features() > features("--feedback=semantic") + 1000


def test_selftest_catches_what_it_plants(stock, tmp_path):
    result = run(stock / "opdrift", "selftest", BOTH, "--time=2", "--out", tmp_path)
    assert "The selftest passed" in result.stdout, result.stdout
    assert result.stdout.count(":cuda is caught") == 7


def test_source_of_another_release_is_refused(checkout, tmp_path):
    other = Path(shutil.copytree(checkout, tmp_path / "other"))
    (other / "version.txt").write_text("2.7.0a0\n")
    for arguments, words in [
        (["--torch-source", other], "is PyTorch 2.7.0a0, but LibTorch is 2.6.0"),
        (["--torch-source", tmp_path], "is not PyTorch's source"),
        (["--torch-source", other / "version.txt"], "is not a whole tar archive"),
        (["--emulated-cuda", "--torch=2.4.0"], "does not support PyTorch 2.4.0"),
    ]:
        result = dev("build", *arguments)
        assert result.returncode == 2
        assert words in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("signature", "note", "lines"),
    [
        (
            "crash:avg_pool2d:cuda",
            f"{KERNELS}/AveragePool2d.cu:",
            ["x = input f32[1,2,2] fill=constant(1)", "y = avg_pool2d(x) kernel=2 padding=1"],
        ),
        (
            "gradient:upsample_bicubic2d:cuda",
            "global memory that nothing wrote",
            [
                "x = input f32[1,1,2,2] fill=constant(1) grad",
                "y = upsample_bicubic2d(x) size=3",
                "backward y f32[1,1,3,3] fill=constant(1)",
            ],
        ),
        (
            "race:cross_entropy:cuda",
            "the same shared memory",
            [
                "x = input f32[3,2] fill=ramp(1,1)",
                "t = input i64[3] values=[0,1,0]",
                "y = cross_entropy(x, t)",
            ],
        ),
        (
            "race:adaptive_max_pool2d:cuda",
            f"{KERNELS}/AdaptiveMaxPooling2d.cu:196",
            [
                "x = input f32[1,1,1] fill=constant(1) grad",
                "y = adaptive_max_pool2d(x) size=[1,2]",
                "backward y f32[1,1,2] fill=constant(1)",
            ],
        ),
    ],
)
def test_a_planted_fault_is_found_and_placed(faulty, tmp_path, signature, note, lines):
    program = write_program(tmp_path / "p.ops", *lines)
    first, again = replay(faulty, BOTH, program, program)
    assert first == again
    (finding,) = first["findings"]
    assert (finding["signature"], finding["emulation"]["doubts"]) == (signature, [])
    assert note in finding["emulation"]["notes"][0]
    assert tokens(run(faulty / "fuzz_ops", BOTH, program, cwd=tmp_path)) == [signature]


@pytest.mark.parametrize(
    ("doubt", "lines"),
    [
        ("last bits", ["x = input f32[] values=[-1e-9]", "y = elu(x)"]),
        ("stand-in for cuBLAS", ["x = input f32[2,2] fill=constant(1)", "y = linear(x, x)"]),
    ],
)
def test_what_could_come_from_the_emulation_is_set_apart(faulty, tmp_path, doubt, lines):
    program = write_program(tmp_path / "p.ops", *lines)
    result = run(
        faulty / "opdrift", "report", program, "--backends=cuda:emulated", "--out", tmp_path
    )
    issue = Path(result.stdout.splitlines()[-1]).read_text()
    assert "It may come from the emulation, and not from PyTorch" in issue
    assert doubt in issue
