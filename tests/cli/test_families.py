"""The oracles fire in every kit, and under every way of calling an operator."""

import pytest
from support import fuzz_ops, planted_faults, python, report, run, tokens, write_program


@pytest.mark.parametrize(("fault", "signature", "cuda"), planted_faults("list-families"))
def test_fault_is_found(fault, signature, cuda, tmp_path):
    only = "--ops=" + signature.split(":")[1]
    found = fuzz_ops(only, "-seed=1", "-runs=20000", plant=fault, cuda=cuda, cwd=tmp_path)
    assert tokens(found) == [signature]


def test_an_overwritten_input_is_reported_with_a_script_that_sees_it(tmp_path):
    lines = "x = input f32[3] values=[1,2,3]", "y = cumsum(x) dim=0"
    program = write_program(tmp_path / "p.ops", *lines)
    result, folder = report(program, tmp_path, plant="cumsum_overwrites_input")
    assert "changes its operand" in result.stdout
    assert "fails as it should" in result.stdout
    assert run(python(), folder / "repro.py").returncode == 0


def test_a_fault_on_threads_says_that_it_needs_them(tmp_path):
    lines = "x = input f32[40000] fill=constant(1)", "y = tan(x) threads=4"
    result, folder = report(
        write_program(tmp_path / "p.ops", *lines), tmp_path, plant="tan_on_threads"
    )
    assert "several threads" in result.stdout
    assert "torch.set_num_threads(2)" in (folder / "repro.py").read_text()
    assert "fails as it should" in result.stdout


def test_crash_on_invalid_arguments_is_a_finding_and_an_error_is_not(tmp_path):
    x = "x = input f32[129,64] fill=constant(1)"
    refused = write_program(tmp_path / "a.ops", x, "y = log_softmax(x) dim=7 invalid=attributes")
    assert fuzz_ops(refused).returncode == 0
    call = "y = log_softmax(x) dim=0 via=backward invalid=saved wrong_shape=[129,1]"
    result, folder = report(write_program(tmp_path / "b.ops", x, call), tmp_path, "--known=off")
    assert (result.returncode, folder.name) == (1, "crash-log_softmax-cpu-invalid_backward")
    assert "SIGSEGV" in (folder / "issue.md").read_text()
    assert "should raise an error" in (folder / "issue.md").read_text()
    assert "fails as it should" in result.stdout


@pytest.mark.parametrize("op", ["fmod", "add", "mul", "eq"])
def test_an_invalid_call_may_lack_both_the_operand_and_the_number(op, tmp_path):
    lines = "x = input i8[2] fill=constant(1)", f"y = {op}(x) invalid=shapes"
    assert fuzz_ops(write_program(tmp_path / "p.ops", *lines)).returncode == 0


def test_fault_in_rows_far_into_a_tensor_is_found_on_those_rows_alone(tmp_path):
    lines = "x = input f32[2,8] fill=uniform(-1,1)", "y = softmax(x) dim=1 rows_before=100000"
    program = write_program(tmp_path / "p.ops", *lines)
    assert fuzz_ops(program).returncode == 0
    result, folder = report(program, tmp_path, plant="softmax_far_rows")
    assert "fails as it should" in result.stdout
    assert run(python(), folder / "repro.py").returncode == 0
