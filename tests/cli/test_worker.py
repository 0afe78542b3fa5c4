"""The backend torch, and what becomes of a Python that misbehaves."""

import venv

import pytest
from campaign import Campaign
from support import (
    ELU,
    SEEDS,
    case_in,
    fuzz_ops,
    in_python,
    opdrift,
    python,
    replay,
    report,
    run,
    tokens,
    write_program,
)


@pytest.fixture
def backend():
    return f"--backends=torch@{python()}"


@pytest.fixture
def elu(tmp_path):
    return write_program(tmp_path / "elu.ops", *ELU)


def test_every_seed_is_judged_through_the_bindings(backend):
    results = replay(SEEDS, backend)
    assert {r["file"] for r in results if r["verdict"] != "agrees"} == set()
    assert [r["file"] for r in results if "not supported" in r["not_comparable"]] == []


def test_wrong_value_is_found_and_the_linked_libtorch_is_cleared(tmp_path):
    arguments = f"--backends=cpu,torch@{python()}", "--ops=elu", "--dtypes=f32"
    planted = in_python("elu_drifts")
    found = fuzz_ops(*arguments, "-seed=1", "-runs=5000", env=planted, cwd=tmp_path)
    assert tokens(found) == ["output:elu:torch"]
    assert "torch is wrong; cpu is right" in found.stderr
    result, folder = report(next(tmp_path.glob("crash-*")), tmp_path, *arguments, env=planted)
    assert "fails as it should" in result.stdout
    assert run(python(), folder / "repro.py").returncode == 0


def test_leaking_query_is_found_by_introspection(backend, tmp_path):
    planted = in_python("query_leaks")
    found = fuzz_ops(backend, "--ops=relu", "-seed=1", "-runs=50000", env=planted, cwd=tmp_path)
    assert tokens(found) == ["leak:reshape:torch:element_size"]
    result, folder = report(next(tmp_path.glob("crash-*")), tmp_path, backend, env=planted)
    assert "`element_size` changes a reference count" in result.stdout
    assert "fails as it should" in result.stdout
    assert run(python(), folder / "repro.py").returncode == 0


@pytest.mark.parametrize(
    ("fault", "signature", "words"),
    [
        ("elu_aborts", "crash:elu:torch", "died of SIGABRT"),
        ("elu_hangs", "hang:elu:torch", "did not finish"),
        ("elu_sends_rubbish", "crash:elu:torch", "sent rubbish"),
    ],
)
def test_lost_worker_is_a_finding_and_the_next_program_runs(fault, signature, words, backend, elu):
    lost, after = replay(elu, SEEDS / "relu.ops", backend, "--hang-seconds=3", env=in_python(fault))
    assert [finding["signature"] for finding in lost["findings"]] == [signature]
    assert words in lost["findings"][0]["message"]
    assert after["verdict"] == "agrees"


def test_worker_that_is_killed_from_outside_is_no_finding(backend, elu, tmp_path):
    env = {**in_python("elu_is_killed_once"), "OPDRIFT_MARK": str(tmp_path / "mark")}
    assert replay(elu, backend, env=env)[0]["verdict"] == "agrees"
    assert (tmp_path / "mark").exists()


def test_inputs_are_the_same_bits_however_a_release_rounds_to_half(backend, tmp_path):
    # A few of so many values lie where one rounding and two give different halves.
    program = write_program(
        tmp_path / "p.ops", "x = input f16[100000] fill=uniform(1,2)", "y = neg(x)"
    )
    assert (
        replay(program, backend, env=in_python("halves_are_rounded_at_once"))[0]["verdict"]
        == "agrees"
    )


def test_what_a_framework_prints_is_harmless(backend, elu):
    assert replay(elu, backend, env=in_python("elu_prints"))[0]["verdict"] == "agrees"


def test_unclean_exit_is_a_crash(backend, elu):
    (result,) = replay(elu, backend, env=in_python("elu_spoils_exit"))
    assert [(f["kind"], f["detail"]) for f in result["findings"]] == [("crash", "exit")]


def test_campaign_reports_a_python_fault_once(backend, tmp_path):
    arguments = backend, "--ops=elu", "--dtypes=f32", "--jobs=1"
    with Campaign(tmp_path, *arguments, variables=in_python("elu_drifts")) as campaign:
        campaign.finish(findings=1, programs=300)
    assert campaign.new() == ["output:elu:torch"]


@pytest.mark.parametrize(("name", "package"), [("torch", "torch"), ("jittor", "jittor")])
def test_missing_framework_says_how_to_install_it(name, package, elu, tmp_path):
    venv.create(tmp_path / "empty")
    result = opdrift("replay", elu, f"--backends={name}@{tmp_path}/empty/bin/python")
    assert result.returncode == 2
    assert f"-m pip install {package}" in result.stderr


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--backends=torch@/no/python", "was not found"),
        ("--backends=torch@/bin/true", "needs Python 3.8"),
        ("--backends=torch:gpu", "there is no device"),
        ("--backends=torchscrip", "torchscript"),
        ("--backends=command", "needs --command"),
        ("--command=cc", "{model}"),
        ("--command=cc {model} {output}", "no mark {output}"),
        ("--backends=onnx", "did you mean 'onnxruntime'"),
    ],
)
def test_bad_backend_is_a_clear_error(option, words, elu):
    result = opdrift("replay", elu, option)
    assert result.returncode == 2
    assert words in result.stderr


def test_bisect_names_the_environment_that_fails(elu, tmp_path):
    planted = in_python("elu_drifts")
    bad = tmp_path / "bad python"
    settings = " ".join(f"{name}='{value}'" for name, value in planted.items())
    bad.write_text(f"#!/bin/sh\n{settings} exec '{python()}' \"$@\"\n")
    bad.chmod(0o755)
    _, folder = report(elu, tmp_path / "out", f"--backends=torch@{bad}")
    for _ in range(2):
        result = opdrift("bisect", folder, "--python", python(), bad)
    assert result.returncode == 1
    assert f"passes ({python()})" in result.stdout
    assert f"fails with output:elu:torch ({bad})" in result.stdout
    assert (folder / "issue.md").read_text().count("Last good: torch") == 1
    assert "First bad: torch" in case_in(folder)["bisection"]
    assert opdrift("bisect", elu, "--python", python()).returncode == 0
