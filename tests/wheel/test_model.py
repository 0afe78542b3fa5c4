"""opdrift.check_model."""

import contextlib
import json
from pathlib import Path

import opdrift
import pytest
import torch
from torch import nn


def transformer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, 0.0, nn.GELU(), batch_first=True)
    return nn.Sequential(nn.Embedding(50, 32), layer, nn.Linear(32, 5), nn.Tanh()), torch.randint(
        50, (2, 9)
    )


def convnet():
    layers = (
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Dropout(),
    )
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(200, 4)), torch.randn(2, 3, 12, 12)


@contextlib.contextmanager
def planted(name, kernel):
    """In every dtype, so that the same kernel in float64 is no witness."""
    library = torch.library.Library("aten", "IMPL")
    library.impl(name, kernel, "CPU")
    try:
        yield
    finally:
        library._destroy()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("make", [transformer, convnet])
def test_a_sound_model_is_quiet_and_left_as_it_was(make, dtype):
    model, x = make()
    before = {name: each.clone() for name, each in model.to(dtype).state_dict().items()}
    summary = opdrift.check_model(model, x.to(dtype) if x.is_floating_point() else x, seconds=600)
    assert summary.compared >= summary.calls - 1 > 10
    assert all(summary.modules["0"]["cpu", way].compared for way in ("forward", "backward"))
    assert "all of their drift is rounding" in str(summary)
    assert all(torch.equal(each, before[name]) for name, each in model.state_dict().items())
    assert all(each.grad is None for each in model.parameters())


@pytest.mark.filterwarnings("ignore:.*verrid")
@pytest.mark.parametrize(
    ("name", "kernel", "where"),
    [
        (
            "gelu",
            lambda x, approximate="none": x * torch.sigmoid(1.702 * x),
            "1.activation, on cpu, in the forward",
        ),
        ("tanh", lambda x: (2 * torch.sigmoid(2 * x) - 1) * 1.001, "3, on cpu, in the forward"),
        ("tanh_backward", lambda grad, y: grad * (1 - y.abs()), "3, on cpu, in the backward"),
    ],
)
def test_a_planted_fault_is_laid_on_its_module(name, kernel, where):
    model, x = transformer()
    with planted(name, kernel), pytest.raises(opdrift.Mismatch) as raised:
        opdrift.check_model(model, x, seconds=600, seed=1)
    text = str(raised.value)
    assert f"first wrong in {where} pass" in text
    assert text.count("WRONG") == 1
    assert "The smallest failing call" in text


def test_its_shapes_seed_a_campaign(command):
    model, x = transformer()
    summary = opdrift.check_model(model, x, seconds=600, corpus="seeds")
    programs = [path.read_text() for path in Path("seeds").iterdir()]
    assert len(programs) == summary.programs
    assert any("f32[2,9,64]" in each and "gelu(" in each for each in programs)
    verdicts = json.loads(command("opdrift", "replay", "--json", "seeds").stdout)
    assert {each["verdict"] for each in verdicts} == {"agrees"}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_inference_has_no_backward_pass_and_says_so(mode):
    model, x = convnet()
    with mode():
        summary = opdrift.check_model(model.eval(), x, seconds=600)
    assert summary.compared == summary.calls > 3
    assert "no backward pass" in str(summary)


def test_bad_usage_and_lack_of_time_do_not_pass():
    model, x = transformer()
    with pytest.raises(opdrift.UsageError, match="refuses the example"):
        opdrift.check_model(model, x.float())
    with pytest.raises(opdrift.UsageError, match="'abacus' is none"):
        opdrift.check_model(model, x, backends=["abacus"])
    with pytest.raises(opdrift.Unchecked, match="more seconds"):
        opdrift.check_model(model, x, seconds=0)
