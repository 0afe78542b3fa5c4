"""opdrift reduce and opdrift report."""

import json
import re

import pytest
from support import (
    BIN,
    ELU,
    SEEDS,
    case_in,
    compile_cpp,
    opdrift,
    python,
    replay,
    report,
    run,
    write_program,
)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    assert run(BIN / "emit_samples", folder).returncode == 0
    return folder


def test_python_scripts_rebuild_programs_exactly(samples):
    scripts = sorted(samples.glob("*.py"))
    operators = {
        op["name"] for op in json.loads(opdrift("ops", "--json").stdout) if op["reference"]
    }
    assert {script.stem.rsplit("_", 1)[0] for script in scripts} == operators
    runner = (
        "import runpy, sys, torch; torch.set_num_threads(1); [*map(runpy.run_path, sys.argv[1:])]"
    )
    generic = sorted(samples.glob("generic/*.py"))
    assert len(generic) > 600
    result = run(python(), "-c", runner, *scripts, *generic)
    assert result.returncode == 0, result.stderr


def test_cpp_scripts_rebuild_programs_exactly(samples):
    scripts = sorted(samples.glob("*_[0-2].cpp")) + sorted(samples.glob("generic/*.cpp"))[::8]
    parts = [f'namespace {s.stem}_ {{\n#include "{s}"\n}}' for s in scripts]
    calls = "".join(f"{s.stem}_::main();" for s in scripts)
    # Outside main, falling off the end is undefined.
    for script in scripts:
        script.write_text(script.read_text().replace("int main", "void main"))
    whole = samples / "whole.cc"
    whole.write_text(
        "\n".join(
            [
                "#include <torch/torch.h>",
                *parts,
                f"int main() {{ at::set_num_threads(1); {calls} }}",
            ]
        )
    )
    result = run(compile_cpp(whole))
    assert result.returncode == 0, result.stderr


def test_folder_holds_a_report_whose_cpp_fails_only_with_the_fault(tmp_path):
    program = write_program(tmp_path / "p.ops", *ELU, "z = softmax(y) dim=0")
    _, folder = report(program, tmp_path / "out", plant="elu_hundred_ulps")
    assert folder == tmp_path / "out/output-elu-cpu"
    assert (folder / "original.ops").read_text() == program.read_text()
    issue = (folder / "issue.md").read_text()
    assert issue.startswith("# `elu` gives a wrong result on CPU with ")
    parts = [
        (folder / "repro.py").read_text(),
        "| Expected | Actual |",
        "Why this is not rounding",
        "Which side is wrong",
        "it shows with float32, and not with",
        "### Versions",
        "PyTorch: 2.",
    ]
    places = [issue.index(part) for part in parts]
    assert places == sorted(places)
    binary = compile_cpp(folder / "repro.cpp")
    assert run(binary).returncode == 0
    assert "but got" in run(binary, plant="elu_hundred_ulps").stderr


def test_scripts_show_a_stray_read_that_is_harmless_without_guard_pages(tmp_path):
    program = write_program(tmp_path / "p.ops", "x = input f32[5] fill=constant(1)", "y = relu(x)")
    result, folder = report(program, tmp_path, plant="relu_reads_past_input")
    assert "fails as it should once it has set up guard pages" in result.stdout
    assert "touches memory outside a tensor" in (folder / "issue.md").read_text()
    for command in [python(), folder / "repro.py"], [compile_cpp(folder / "repro.cpp")]:
        assert run(*command).returncode == 0
        assert run(*command, plant="relu_reads_past_input").returncode != 0


def test_script_shows_a_stray_read_that_would_meet_the_right_values(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f16[1,256,16,16] fill=constant(1) layout=channels_last",
        "grid = input f16[1,1,1,2] fill=constant(0.04)",
        "y = grid_sample(x, grid) align_corners=false",
    )
    result, _ = report(program, tmp_path, "--known=off")
    assert "fails as it should" in result.stdout


def test_scripts_say_how_to_see_a_stray_write_on_a_gpu(tmp_path):
    program = write_program(
        tmp_path / "p.ops", "x = input f16[3] fill=constant(1)", "y = elu(x) inplace=true"
    )
    _, folder = report(program, tmp_path, plant="cuda_elu_in_place_overruns", cuda=True)
    for name in "repro.py", "repro.cpp":
        assert "compute-sanitizer" in (folder / name).read_text().splitlines()[0]


def test_second_report_leaves_the_first_alone(tmp_path):
    program = write_program(tmp_path / "p.ops", *ELU)
    _, first = report(program, tmp_path, plant="elu_hundred_ulps")
    (first / "issue.md").write_text("edited")
    _, second = report(program, tmp_path, plant="elu_hundred_ulps")
    assert second != first
    assert (first / "issue.md").read_text() == "edited"


def test_error_text_cannot_close_its_fence(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f32[1,2] fill=constant(1)",
        "w = input f32[2,2] fill=constant(1)",
        "b = input f32[2] fill=constant(1) layout=expanded(0)",
        "y = linear(x, w, b)",
    )
    _, folder = report(program, tmp_path, plant="linear_expanded_bias_refused")
    assert re.search(
        r"^````text\n.* with ``` and .*\n````$", (folder / "issue.md").read_text(), re.MULTILINE
    )


def test_names_in_a_program_do_not_reach_its_script(tmp_path):
    program = write_program(
        tmp_path / "p.ops", ELU[0].replace("x =", "torch ="), "lambda = elu(torch) alpha=2"
    )
    result, _ = report(program, tmp_path, plant="elu_hundred_ulps")
    python()
    assert "fails as it should" in result.stdout


def test_reduce_prints_the_threshold_of_the_fault(tmp_path):
    program = write_program(tmp_path / "p.ops", *ELU, "z = relu(y)")
    result = opdrift("reduce", program, plant="elu_hundred_ulps")
    assert result.returncode == 1
    assert (
        result.stdout == "opdrift 1\nx = input f32[33] fill=constant(1)\ny = elu(x) alpha=2\nend\n"
    )


def test_reduce_takes_raw_bytes(tmp_path):
    for byte in range(200):
        (tmp_path / f"crash-{byte}").write_bytes(bytes([byte]))
    results = replay(tmp_path, "--ops=core", plant="matrix_product")
    raw = next(result["file"] for result in results if result["verdict"] == "finding")
    assert (
        len(
            re.findall(
                r"= (?!input)", opdrift("reduce", raw, "--ops=core", plant="matrix_product").stdout
            )
        )
        == 1
    )


def test_fault_inside_a_composite_is_laid_on_its_part(tmp_path):
    program = write_program(
        tmp_path / "p.ops",
        "x = input f32[1,3,2] fill=uniform(-1,1) seed=1 layout=offset(1)",
        "t = input i64[1,2] fill=constant(0)",
        "y = cross_entropy(x, t)",
    )
    reduced = opdrift("reduce", program, plant="log_softmax_inner_axis_offset").stdout
    assert "y = log_softmax(x) dim=1" in reduced


def test_program_without_a_finding_gives_nothing(tmp_path):
    result = opdrift("report", SEEDS / "elu.ops", "--out", tmp_path / "out")
    assert (result.returncode, result.stdout) == (0, "")
    assert "there is no finding" in result.stderr
    assert not (tmp_path / "out").exists()


def test_flaky_finding_is_reduced_and_says_how_often_it_shows(tmp_path):
    program = write_program(tmp_path / "p.ops", "x = input f32[50] fill=constant(1)", "y = relu(x)")
    _, folder = report(program, tmp_path, plant="relu_every_third_call")
    case = case_in(folder)
    assert (case["reproduced"], case["attempts"], case["elements"]) == (4, 10, 2)
    assert "reproduced in 4 of 10 runs" in (folder / "issue.md").read_text()
