"""opdrift.check_model on the CPU and a GPU."""

import opdrift
import pytest
import torch
from torch import nn


def transformer():
    layer = nn.TransformerEncoderLayer(64, 4, 128, 0.0, nn.GELU(), batch_first=True)
    return nn.Sequential(nn.Embedding(50, 64), layer, nn.Linear(64, 5)), torch.randint(50, (2, 9))


def convnet():
    layers = (nn.Conv2d(16, 64, 3), nn.BatchNorm2d(64), nn.ReLU(inplace=True), nn.MaxPool2d(2))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(1600, 4)), torch.randn(2, 16, 12, 12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("make", [transformer, convnet])
def test_a_sound_model_is_quiet(make, dtype):
    model, x = make()
    x = x.to(dtype) if x.is_floating_point() else x
    summary = opdrift.check_model(model.to(dtype), x, seconds=600, seed=1)
    print(summary)
    assert summary.compared > 0.9 * summary.calls
    assert all(summary.modules["0"]["cuda", way].compared for way in ("forward", "backward"))


@pytest.mark.filterwarnings("ignore:.*verrid")
def test_a_fault_of_the_gpu_alone_is_laid_on_it():
    library = torch.library.Library("aten", "IMPL")
    library.impl("gelu", lambda x, approximate="none": x * torch.sigmoid(1.702 * x), "CUDA")
    try:
        with pytest.raises(opdrift.Mismatch, match=r"1.activation, on cuda, in the forward"):
            opdrift.check_model(*transformer(), seconds=600, seed=1)
    finally:
        library._destroy()
