"""Right results at the edge of a type's range, which a simpler reference takes for faults."""

import pytest
from support import replay, write_program

PROGRAMS = {
    "rounded exponent of a root": [
        "x = input f64[1] values=[-3.75e-76] grad",
        "y = linalg_vector_norm(x) dim=[0] ord=1.5",
        "backward y f64[] values=[1]",
    ],
    "zero to the power of minus infinity": [
        "x = input f32[] values=[0]",
        "e = input f32[] values=[-inf] grad",
        "y = pow(x, e)",
        "backward y f32[] values=[1]",
    ],
    "exponent less one loses its parity": [
        "x = input f32[] values=[-1] grad",
        "e = input f32[] values=[4294967296]",
        "y = pow(x, e)",
        "backward y f32[] values=[1]",
    ],
    "subnormal key is scaled": [
        "x = input f64[1,1,1] fill=constant(1) grad",
        "k = input f64[1,2,1] values=[0,3.73034e-319]",
        "v = input f64[1,2,1] values=[1,2.25e50] layout=channels_last",
        "y = scaled_dot_product_attention(x, k, v) scale=2",
        "backward y f64[1,1,1] fill=constant(1)",
    ],
    "subnormal factor is scaled": [
        "x = input f64[] values=[0]",
        "left = input f64[1] values=[5e-324]",
        "right = input f64[1] values=[8e124]",
        "y = addr(x, left, right) alpha=2.9",
    ],
    "outlier makes the other deviations equal": [
        "x = input f64[5932] fill=integers(-2,2) seed=1 patch=[0:8.473828473128839e+37]",
        "y = layer_norm(x) normalized_shape=[5932]",
    ],
    "power of a distance overflows": [
        "x = input f16[1,1] values=[0.66]",
        "p = input f16[1,1] values=[0.6465] grad",
        "y = triplet_margin_loss(x, p, x) margin=1 p=3",
        "backward y f16[] values=[-20]",
    ],
    "weight of zero after an overflow": [
        "x = input f16[] values=[0.99] grad",
        "t = input f16[] values=[0]",
        "y = binary_cross_entropy(x, t, t)",
        "backward y f16[] values=[948]",
    ],
    "weight of zero after pos_weight overflows": [
        "x = input f16[2] fill=constant(1) grad",
        "t = input f16[2] fill=constant(1)",
        "w = input f16[2] fill=constant(0)",
        "p = input f16[2] fill=constant(6)",
        "y = binary_cross_entropy_with_logits(x, t, w, p)",
        "backward y f16[] values=[-65504]",
    ],
    "product underflows before a small divisor": [
        "x = input f16[] values=[1e-4] grad",
        "t = input f16[] values=[0]",
        "w = input f16[] values=[-110.1]",
        "y = binary_cross_entropy(x, t, w) reduction=sum",
        "backward y f16[] values=[0.00578]",
    ],
    "sum of a norm's cotangents overflows": [
        "x = input f16[1,1,8,2,4] fill=ramp(1,1) layout=channels_last grad",
        "weight = input f16[1] values=[0.5]",
        "y = batch_norm(x, weight)",
        "backward y f16[1,1,8,2,4] fill=constant(1) patch=[55:-1278,56:-1630]",
    ],
    "square of a mean overflows": [
        "x = input f32[2] values=[1.42e19,2.88e19]",
        "y = layer_norm(x) normalized_shape=[2]",
    ],
    "difference of two pixels overflows": [
        "x = input f16[1,1,2,1] values=[9952,-60192]",
        "grid = input f16[1,1,1,2] fill=constant(0) grad",
        "y = grid_sample(x, grid) align_corners=false",
        "backward y f16[1,1,1,1] fill=constant(0)",
    ],
    "negative state cancels a square": [
        "x = input bf16[] values=[1.66]",
        "mean = input bf16[] values=[1]",
        "squares = input bf16[] values=[-2.8]",
        "y = adam(x, x, mean, squares) weight_decay=0.01 beta2=0.5 eps=1",
    ],
    "bicubic row overflows": [
        "x = input f32[1,1,2,1] values=[1,3.4e38]",
        "grid = input f32[1,1,1,2] fill=constant(-1)",
        "y = grid_sample(x, grid) mode=bicubic padding_mode=reflection align_corners=false",
    ],
    "position's gradient over many channels": [
        "x = input bf16[1,536,1,1] fill=constant(1)",
        "grid = input bf16[1,1,1,2] fill=constant(1) grad",
        "y = grid_sample(x, grid) align_corners=false",
        "backward y bf16[1,536,1,1] fill=constant(1)",
    ],
    "scaled factor underflows beside an infinity": [
        "x = input f32[] values=[1]",
        "a = input f32[1] values=[-1e-45]",
        "b = input f32[1] values=[inf]",
        "y = addr(x, a, b) alpha=0.5",
    ],
    "scaled partial sum overflows": [
        "x = input f32[] values=[0]",
        "a = input f32[2,7] fill=constant(1.7e38)",
        "b = input f32[7,1536] fill=uniform(-1,1) seed=72110",
        "y = addmm(x, a, b) alpha=2",
    ],
    "only a steeper random slope overflows": [
        "x = input f64[] values=[-8e307]",
        "y = rrelu_with_noise(x) lower=1 upper=4 seed=1",
    ],
    "gain over the square of a small norm overflows": [
        "x = input f32[1,1] values=[1.5720931501039814e-18] grad",
        "g = input f32[1,1] values=[-14]",
        "y = weight_norm(x, g)",
        "backward y f32[1,1] values=[-113]",
    ],
    "exponential overflows at the threshold itself": [
        "x = input f32[2] values=[100,1]",
        "y = softplus(x) threshold=100",
    ],
    "cotangent times deviation overflows before the weight": [
        "x = input f16[2,1,2] values=[0,60,0,60] grad",
        "weight = input f16[1] values=[0]",
        "y = instance_norm(x, weight)",
        "backward y f16[2,1,2] values=[1,1,1,32752] layout=permuted(1,2,0)",
    ],
    "slope outside every window": [
        "x = input f32[1,2] values=[1,-1] grad",
        "y = lp_pool1d(x) kernel=1 stride=2 norm_type=1.5",
        "backward y f32[1,1] values=[1]",
    ],
}

# Each of the others has one tensor in which something overflows inside the operator.
EXCUSES = {
    "rounded exponent of a root": None,
    "subnormal key is scaled": None,
    "outlier makes the other deviations equal": None,
    "subnormal factor is scaled": "the bound would pass zeros",
    "product underflows before a small divisor": None,
    "negative state cancels a square": "ill-conditioned",
    "exponent less one loses its parity": "ill-conditioned",
    "position's gradient over many channels": "the bound would pass zeros",
    "weight of zero after an overflow": "NaN or infinity may spread",
    "weight of zero after pos_weight overflows": "NaN or infinity may spread",
    "scaled factor underflows beside an infinity": "NaN or infinity may spread",
    "slope outside every window": "NaN or infinity may spread",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_right_result_raises_no_finding(name, tmp_path):
    (result,) = replay(write_program(tmp_path / "p.ops", *PROGRAMS[name]), "--known=off")
    assert result["findings"] == []
    # An excuse that grew to cover more would show here.
    excuse = EXCUSES.get(name, "overflow inside the operator")
    assert result["not_comparable"] == ({excuse: 1} if excuse else {})
