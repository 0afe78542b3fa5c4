"""The known list hides only what it explains."""

import json

import pytest
from campaign import Campaign
from support import ELU, ROOT, case_in, fuzz_ops, opdrift, replay, report, write_program

FAULT = "elu_hundred_ulps"


def known(folder, **entry):
    path = folder / "known.json"
    entry = {"id": "mine", "op": "elu", "kinds": ["output"], "cause": "Planted.", **entry}
    path.write_text(json.dumps({"format": 2, "issues": [entry]}))
    return f"--known={path}"


def test_a_seeded_sample_of_the_audit_passes():
    result = opdrift("audit", "--json", "--programs=20", "--seed=3")
    rows = json.loads(result.stdout)
    operators = json.loads(opdrift("ops", "--json").stdout)
    assert {row["op"] for row in rows} == {op["name"] for op in operators if op["reference"]}
    assert all(row["reported"] > 0 for row in rows)
    # Twenty programs cannot show a share of 95%, so those that lost one get more.
    doubtful = ",".join({row["op"] for row in rows if row["known"]})
    assert opdrift("audit", f"--ops={doubtful}", "--programs=300").returncode == 0


def test_the_audit_fails_on_an_entry_that_is_too_wide(tmp_path):
    result = opdrift("audit", "--ops=elu", "--programs=50", known(tmp_path, when="dtype == 'f32'"))
    assert (result.returncode, "mine took" in result.stdout) == (1, True)


def test_an_entry_is_active_only_where_its_witness_fails(tmp_path):
    program = write_program(tmp_path / "p.ops", *ELU)
    sound = ["opdrift 1", "x = input f64[1] values=[1]", "y = elu(x)", "end"]
    for witness, verdict in (program.read_text().splitlines(), "known"), (sound, "finding"):
        assert (
            replay(program, known(tmp_path, program=witness), plant=FAULT)[0]["verdict"] == verdict
        )
    stale = known(tmp_path, program=sound, kinds=["crash"], avoid=True)
    assert replay(program, stale)[0]["verdict"] == "agrees"


def test_a_learnt_trigger_can_be_pasted_into_an_entry(tmp_path):
    program = write_program(tmp_path / "p.ops", *ELU)
    when = case_in(report(program, tmp_path / "out", plant=FAULT)[1])["when"]
    assert "dtype not in" in when
    assert fuzz_ops(program, known(tmp_path, when=when), plant=FAULT).returncode == 0
    other = "--ops=elu", "--dtypes=f64", "-seed=1", "-runs=20000", known(tmp_path, when=when)
    assert fuzz_ops(*other, plant="elu_float64_tail", cwd=tmp_path).returncode not in (0, 2, 3)


def test_a_fault_of_layout_excuses_no_fault_that_contiguous_tensors_show(tmp_path):
    entry = known(tmp_path, op="tanh", symptom="right_if_contiguous")
    strided = "x = input f32[4] fill=constant(1) layout=sliced(0,2,0)"
    program = write_program(tmp_path / "p.ops", strided, "y = tanh(x) via=inplace")
    assert replay(program, entry, plant="tanh_in_place_strided")[0]["verdict"] == "known"
    program = write_program(tmp_path / "p.ops", strided, "y = sin(x)")
    entry = known(tmp_path, op="sin", symptom="right_if_contiguous")
    assert replay(program, entry, plant="sin_hundred_ulps")[0]["verdict"] == "finding"


@pytest.mark.parametrize(
    ("weight", "call", "result"),
    [
        ("[128,64,1,1]", "stride=2", "[2,128,4,4]"),
        ("[64,1,3,3]", "padding=1 groups=64", "[2,64,8,8]"),
    ],
    ids=["ResNet", "MobileNet"],
)
def test_real_layers_are_run_and_judged(weight, call, result, tmp_path):
    data = "fill=uniform(-1,1) layout=channels_last"
    program = write_program(
        tmp_path / "p.ops",
        f"x = input f32[2,64,8,8] {data} seed=1 grad",
        f"w = input f32{weight} {data} seed=2 grad",
        f"y = conv2d(x, w) {call}",
        f"backward y f32{result} {data} seed=3",
    )
    (judged,) = replay(program)
    assert (judged["verdict"], judged["comparisons"]) == ("agrees", 3)
    assert replay(program, plant="conv_gives_zeros")[0]["verdict"] == "finding"


def test_a_known_crash_runs_apart_and_fuzzing_goes_on(tmp_path):
    issues = json.loads((ROOT / "oracles/known/cpu.json").read_text())["issues"]
    (crash,) = (each for each in issues if each["id"] == "division-traps")
    (tmp_path / "p.ops").write_text("\n".join(crash["program"]))
    result = fuzz_ops(tmp_path / "p.ops", tmp_path / "p.ops", f"--stats={tmp_path}/s.json")
    statistics = json.loads((tmp_path / "s.json").read_text())
    assert (result.returncode, statistics["skipped"]) == (0, {})
    assert statistics["known_issues"] == {"division-traps": 2}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ('"when": "backward", "when": ""', "'when' is given twice"),
        ('''"when": "dtype = 'f32'"''', "compare with '=='"),
        ('''"when": "dtype in ('f32', 'f16')"''', "write a list in [ ]"),
        ('''"first_release": "2.10", "last_release": "2.9"''', "is later than"),
        (""""last_release": 2.6""", "must be a string"),
    ],
)
def test_a_slip_in_an_entry_is_named(members, words, tmp_path):
    entry = f'{{"id": "a", "op": "elu", "kinds": ["output"], "cause": "c", {members}}}'
    (tmp_path / "k.json").write_text(f'{{"format": 2, "issues": [{entry}]}}')
    result = opdrift("ops", f"--known={tmp_path}/k.json")
    assert result.returncode == 2
    assert words in result.stderr


def test_doctor_names_an_entry_whose_witness_passes(tmp_path):
    program = ["opdrift 1", "x = input f32[] values=[1]", "y = elu(x)", "end"]
    entry = {"id": "mine", "op": "elu", "kinds": ["output"], "cause": "c", "program": program}
    (tmp_path / "k.json").write_text(json.dumps({"format": 2, "issues": [entry]}))
    said = opdrift("doctor", "--backends=cpu", f"--known={tmp_path}/k.json").stdout
    assert "Not active    mine" in said


def test_a_known_crash_that_kills_a_worker_is_not_new(tmp_path):
    entry = known(tmp_path, op="*", kinds=["crash"], when="backward")
    plant = "softmax_gradient_axis_of_one_traps"
    with Campaign(tmp_path / "out", "--ops=softmax", entry, plant=plant) as campaign:
        campaign.wait_for(lambda: any(f["kind"] == "crash" for f in campaign.summary()["findings"]))
        campaign.finish()
    assert campaign.new() == []


def test_a_fault_beside_a_known_stray_write_is_reported(tmp_path):
    pool = ["p = input f32[1,2,2] fill=constant(1)", "q = max_pool2d(p) kernel=1"]
    program = write_program(tmp_path / "p.ops", *pool, *ELU)
    entry = known(tmp_path, op="max_pool2d", kinds=["crash"], isolate=True)
    (result,) = replay(program, entry, plant=FAULT)
    assert [(f["signature"], f["known"]) for f in result["findings"]] == [("output:elu:cpu", False)]


def test_a_known_overrun_spoils_no_later_program(tmp_path):
    def pool(name, floats):
        lines = ["x = input f32[1,1,2] fill=constant(1)"]
        return write_program(
            tmp_path / name, *lines, f"y = adaptive_max_pool2d(x) size=[1,{floats}]"
        )

    # The planted byte lands in a canary, or after sixteen floats in the guard page.
    canary, guard, sound = pool("canary.ops", 3), pool("guard.ops", 16), pool("sound.ops", 2)
    entry = known(tmp_path, op="adaptive_max_pool2d", kinds=["crash"], isolate=True)
    programs = [canary, sound, guard, sound, guard]
    result = fuzz_ops(*programs, entry, f"--stats={tmp_path}/s.json", plant="adaptive_max_overruns")
    statistics = json.loads((tmp_path / "s.json").read_text())
    assert (result.returncode, statistics["known_issues"]) == (0, {"mine": 3})
    assert statistics["operators"]["adaptive_max_pool2d"]["comparisons"] == 4
