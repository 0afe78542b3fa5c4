"""The kinds of report that PyTorch's maintainers have rejected. opdrift must not make them."""

from support import replay, write_program

ONES = "fill=constant(1)"

# By the number of the report.
QUIET = {
    "12779 tied maxima": [f"x = input f32[300] {ONES} grad", "y = max(x) dim=0"],
    "58434 float32 products": [
        "x = input f32[64,512] fill=uniform(-1,1) seed=1",
        "w = input f32[512,64] fill=uniform(-1,1) seed=2",
        "y = mm(x, w)",
    ],
    "180150 long half cumsum": ["x = input f16[500000] fill=uniform(-1,1)", "y = cumsum(x) dim=0"],
    "104439 order of summation": [
        "b = input f32[8] fill=uniform(-1,1)",
        "x = input f32[8,2049] fill=wide(-8,8) seed=1 layout=permuted(1,0)",
        "w = input f32[2049,8] fill=wide(-8,8) seed=2 layout=sliced(1,2,0)",
        "y = addmm(b, x, w)",
    ],
    "180159 NaN to integer": ["x = input f32[3] values=[nan,inf,-inf]", "y = to(x) dtype=i32"],
    "154724 out of range to integer": ["x = input f32[2] values=[3e9,-1]", "y = to(x) dtype=u8"],
    "180193 softplus unguarded": [
        "x = input f32[1] values=[100]",
        "y = softplus(x) threshold=1e30",
    ],
    "44350 sum overflows": ["x = input f32[2] fill=constant(3e38)", "y = mean(x) dim=[0]"],
    "6394 infinite slope times zero": [
        "x = input f32[1] values=[0] grad",
        "y = sqrt(x)",
        "backward y f32[1] values=[0]",
    ],
    "83321 unsupported dtype": [f"x = input bf16[1,2,2,2] {ONES}", "y = avg_pool3d(x) kernel=2"],
}

NOT_PROGRAMS = {
    # The backward operator is only ever given the indices of a real forward pass.
    "122024 made-up pool indices": [
        f"x = input f32[1,2,2] {ONES}",
        "i = input i64[1,1,1] values=[9]",
        "y = max_pool2d(x, i) kernel=2 via=backward",
    ],
    "132041 unpool indices out of range": [
        f"x = input f32[1,1,1] {ONES}",
        "i = input i64[1,1,1] values=[9]",
        "y = max_unpool2d(x, i) output_size=2",
    ],
    "77952 labels out of range": [
        f"x = input f32[1,2] {ONES}",
        "t = input i64[1,2] values=[5,-1]",
        "y = multilabel_margin_loss(x, t)",
    ],
    "89404 class out of range": [
        f"x = input f32[1,2] {ONES}",
        "t = input i64[1] values=[5]",
        "y = nll_loss(x, t)",
    ],
}


def results(folder, programs, *options):
    files = [write_program(folder / f"{name}.ops", *lines) for name, lines in programs.items()]
    return dict(zip(programs, replay(*files, "--known=off", *options)))


def verdicts(*arguments):
    return {name: result["verdict"] for name, result in results(*arguments).items()}


def test_rejected_kinds_raise_no_finding(tmp_path):
    excuses = {
        "180159": "a matter of convention",
        "154724": "a matter of convention",
        "6394": "a matter of convention",
        "180193": "overflow inside the operator",
        "44350": "overflow inside the operator",
        "83321": "not supported",
    }
    for name, result in results(tmp_path, QUIET).items():
        excuse = excuses.get(name.split()[0])
        assert result["findings"] == [], name
        assert result["not_comparable"] == ({excuse: 1} if excuse else {}), name


def test_rejected_calls_cannot_be_written(tmp_path):
    reasons = ["takes 1 operand", "holds the index 9", "holds the class 5", "holds the class 5"]
    for result, reason in zip(results(tmp_path, NOT_PROGRAMS).values(), reasons, strict=True):
        assert (result["verdict"], reason in result["error"]) == ("malformed", True)


def test_strict_reports_the_disputed_kinds(tmp_path):
    disputed = {
        "softplus": QUIET["180193 softplus unguarded"],
        "mean": QUIET["44350 sum overflows"],
        "gelu cancels": ["x = input f32[1] values=[-5.5]", "y = gelu(x)"],
        "sign of NaN": ["x = input f32[1] values=[nan]", "y = sign(x)"],
    }
    assert "finding" not in verdicts(tmp_path, disputed).values()
    assert verdicts(tmp_path, disputed, "--strict") == dict.fromkeys(disputed, "finding")
