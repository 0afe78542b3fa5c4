"""Sound kernels pass and faulty ones fail. The searches are bounded by calls, and not by time."""

import opdrift
import pytest
from own_kernels import CASES

PATIENCE = 600
SOUND = [name for name, case in CASES.items() if case.says is None]
FAULTY = [name for name, case in CASES.items() if case.says is not None]


@pytest.mark.parametrize("name", SOUND)
def test_sound_kernel_passes(name):
    case = CASES[name]
    summary = opdrift.check(
        case.kernel, *case.example(), like=case.like, seconds=PATIENCE, calls=250, seed=1
    )
    assert summary.compared > 150
    assert max(most for _, most in summary.sizes.values()) > 2000


@pytest.mark.parametrize("name", FAULTY)
def test_faulty_kernel_fails_and_says_what_it_needs(name):
    case = CASES[name]
    with pytest.raises(opdrift.Mismatch) as raised:
        opdrift.check(
            case.kernel, *case.example(), like=case.like, seconds=PATIENCE, calls=3000, seed=1
        )
    assert case.says in str(raised.value).splitlines()[0]


@pytest.mark.parametrize(
    "name", ["layer_norm_in_two_passes", "FusedSwiglu", "attention_with_late_division"]
)
def test_sound_kernel_passes_with_no_like(name):
    summary = opdrift.check(
        CASES[name].kernel, *CASES[name].example(), seconds=PATIENCE, calls=150, seed=1
    )
    assert summary.gradients


@pytest.mark.parametrize(
    "name",
    ["softmax_without_its_max", "rms_norm_that_ignores_a_stride", "SiluThatAssumesADenseGradient"],
)
def test_faulty_kernel_fails_with_no_like(name):
    with pytest.raises(opdrift.Mismatch):
        opdrift.check(
            CASES[name].kernel, *CASES[name].example(), seconds=PATIENCE, calls=3000, seed=1
        )
