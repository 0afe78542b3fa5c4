"""Small models of three common kinds. Each maker returns a function that computes a loss."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

Loss = Callable[[], Any]


def resnet() -> Loss:
    def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
        layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return nn.Sequential(layer, nn.BatchNorm2d(outputs))

    def bottleneck(inputs: int, width: int, stride: int) -> tuple[Any, Any]:
        body = nn.Sequential(
            *(convolution(inputs, width, 1), nn.ReLU(inplace=True)),
            *(convolution(width, width, 3, stride), nn.ReLU(inplace=True)),
            convolution(width, 4 * width, 1),
        )
        return body, convolution(inputs, 4 * width, 1, stride)

    stem = nn.Sequential(convolution(3, 8, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
    blocks = [bottleneck(8, 8, 1), bottleneck(32, 16, 2)]
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))

    def loss() -> Any:
        x = stem(torch.randn(2, 3, 32, 32))
        for body, shortcut in blocks:
            x = body(x).add_(shortcut(x)).relu_()
        return F.cross_entropy(head(x), torch.randint(10, (2,)), label_smoothing=0.1)

    return loss


def transformer() -> Loss:
    words, places = nn.Embedding(50, 16), nn.Embedding(8, 16)
    # Attention has a fused kernel without dropout, and an unfused one with it.
    bodies = [nn.Transformer(16, 2, 1, 1, 32, p, "gelu", batch_first=True) for p in (0.0, 0.1)]

    def loss() -> Any:
        tokens = torch.randint(50, (2, 8))
        x = words(tokens) + places(torch.arange(8))
        causal = nn.Transformer.generate_square_subsequent_mask(8)
        for body in bodies:
            x = body(x, x, tgt_mask=causal, src_key_padding_mask=tokens == 0)
        logits = x @ words.weight.T
        likeliest = logits.topk(5).values.sort().values[:, torch.tensor([0, 7])]
        return F.cross_entropy(logits.flatten(0, 1), tokens.flatten()) + likeliest.mean()

    return loss


def diffusion_unet() -> Loss:
    width = 16

    def block(inputs: int) -> Any:
        layer = nn.Conv2d(inputs, width, 3, padding=1)
        return nn.Sequential(nn.GroupNorm(4, inputs), nn.SiLU(), nn.Dropout(0.1), layer)

    first, down = nn.Conv2d(4, width, 3, padding=1), nn.Conv2d(width, width, 3, 2)
    early, middle, late, last = block(width), block(width), block(2 * width), nn.Conv2d(width, 4, 1)
    of_time = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, 2 * width))
    norm, qkv, gate = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, 2 * width)

    def loss() -> Any:
        steps, noise = torch.randint(1000, (2,)), torch.randn(2, 4, 8, 8)
        kept = (1 - torch.linspace(1e-4, 0.02, 1000)).cumprod(0)[steps].view(-1, 1, 1, 1)
        angles = steps[:, None] * torch.exp(-math.log(1e4) * torch.arange(width // 2) / width)
        embedded = of_time(torch.cat([angles.sin(), angles.cos()], 1))
        scale, shift = embedded[..., None, None].chunk(2, 1)
        noisy = kept.sqrt() * torch.randn_like(noise) + (1 - kept).sqrt() * noise
        skip = early(first(noisy)) * (1 + scale) + shift
        x = middle(down(F.pad(skip, (0, 1, 0, 1))))
        tokens = x.flatten(2).transpose(1, 2)
        q, k, v = qkv(norm(tokens)).unflatten(2, (3, 2, -1)).permute(2, 0, 3, 1, 4).unbind()
        tokens = tokens + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        value, weight = gate(tokens).chunk(2, -1)
        x = (value * F.gelu(weight)).transpose(1, 2).reshape(x.shape)
        x = late(torch.cat([F.interpolate(x, scale_factor=2), skip], 1))
        return F.mse_loss(last(x), noise)

    return loss


MODELS: dict[str, Callable[[], Loss]] = {
    "ResNet": resnet,
    "transformer": transformer,
    "diffusion U-Net": diffusion_unet,
}
