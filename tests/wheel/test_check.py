"""What opdrift.check takes, what it infers, and how it fails."""

import ctypes
import itertools
import os
import re
import time
from pathlib import Path

import opdrift
import pytest
import torch
from opdrift.kernel import supervisor
from torch.nn import functional as F


def check(kernel, *examples, calls=150, seconds=600, seed=1, **options):
    return opdrift.check(kernel, *examples, seconds=seconds, calls=calls, seed=seed, **options)


def failure(kernel, *examples, **options):
    with pytest.raises(opdrift.Mismatch) as raised:
        check(kernel, *examples, **{"calls": 3000, **options})
    return str(raised.value)


def rows():
    return torch.randn(4, 64)


def row_sum(x):
    return x.sum(-1)


def short_sum(x):
    return x[:, :100].sum(-1)


@torch.library.custom_op("opdrift_tests::scale", mutates_args=())
def scale(x: torch.Tensor, factor: float) -> torch.Tensor:
    return x * factor


def test_takes_an_operator_with_no_gradient_and_says_so():
    for operator in (scale, torch.ops.opdrift_tests.scale):
        summary = check(operator, rows(), factor=0.5, like=lambda x, factor: x * factor)
        assert (summary.compared, summary.gradients) == (summary.calls, {})
        assert "gradients were not checked" in str(summary)
    assert "Gradients were asked for" in failure(
        scale, rows().requires_grad_(), 2.0, like=torch.mul
    )


def test_takes_lists_numbers_that_follow_a_size_and_several_results():
    def like(parts, shape, *, eps):
        return {"norm": F.layer_norm(parts[0] + parts[1], shape, eps=eps), "count": shape[0]}

    summary = check(like, [rows(), rows()], (64,), eps=0.1, like=like)
    assert summary.sizes["parts[0].shape[1]"][1] > 1000
    assert set(summary.gradients) == {"parts[0]", "parts[1]"}


class Gain(torch.nn.Module):
    def __init__(self, slope=1.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(64))
        self.slope = slope

    def forward(self, x):
        return x * (self.weight * self.slope + self.weight.detach() * (1 - self.slope))


def test_varies_a_modules_parameters_and_leaves_them_as_they_were():
    ours = Gain()
    assert check(ours, rows(), like=Gain()).gradients["weight"] > 100
    assert torch.equal(ours.weight, torch.ones(64))
    assert ours.weight.grad is None
    assert "The gradient of weight is wrong" in failure(Gain(0.5), rows(), like=Gain())


def test_an_argument_that_like_writes_to_is_a_result():
    def like(x, out):
        out.copy_(x * 2)

    def half_done(x, out):
        out[:50].copy_(x[:50] * 2)

    assert check(like, rows(), rows(), like=like).compared > 100
    assert "x.shape[0] is over 50" in failure(half_done, rows(), rows(), like=like)


def test_gradients_pass_through_an_argument_that_is_written():
    def added(x, residual):
        total = x + residual
        residual.copy_(total)
        return total * 2

    class Doubled(torch.autograd.Function):
        @staticmethod
        def forward(c, x):
            c.mark_dirty(x)
            return x.mul_(2)

        backward = staticmethod(lambda c, grad: grad * 7)

    def behind_autograds_back(x):
        x.data.mul_(2)

    assert check(added, rows(), rows(), like=lambda x, r: r.add_(x) * 2).gradients["residual"] > 100
    assert "The gradient of x is wrong" in failure(Doubled, rows(), like=lambda x: x.mul_(2))
    assert not check(behind_autograds_back, rows(), like=behind_autograds_back).gradients


def test_a_buffer_that_like_writes_to_is_a_result():
    # The stock kernel misreads a strided weight, so the layouts stay plain.
    like = torch.nn.BatchNorm1d(64)
    assert len(check(torch.nn.BatchNorm1d(64), rows(), like=like, layouts=False).dtypes) == 4
    assert "running_" in failure(
        torch.nn.BatchNorm1d(64, momentum=0.2), rows(), like=like, layouts=False
    )


def test_large_calls_get_threads_after_the_caller_has_used_its_own():
    torch.randn(1 << 20).exp().sum()
    torch.randn(300, 300) @ torch.randn(300, 300)

    def product(x):
        return x.exp().sum(0)

    assert check(product, rows(), like=product, calls=400).compared > 300
    assert "wrong" in failure(lambda x: x.sin() * torch.get_num_threads(), rows(), like=torch.sin)


def test_state_between_calls_is_seen():
    buffers = {}

    def reuses(x):
        return buffers.setdefault((x.shape, x.dtype), x.detach().clone()).copy_(x.detach())

    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            Square.saved = x.detach().clone()
            return x * x

        backward = staticmethod(lambda ctx, grad: 2 * Square.saved * grad)

    assert "reuses the memory" in failure(reuses, rows(), like=torch.clone)
    assert "another call comes before the backward" in failure(Square, rows(), like=torch.square)


def test_indices_stay_in_range_and_follow_their_size():
    summary = check(
        lambda i, w: w[i], torch.tensor([[3, 0, 3]]), torch.randn(10, 8), like=F.embedding
    )
    assert not summary.refused
    assert summary.sizes["w.shape[0]"][1] > 1000
    wrong = failure(
        lambda i, w: w[i % 256], torch.tensor([3, 0, 3]), torch.randn(10, 8), like=F.embedding
    )
    assert "i holds values such as" in wrong


def test_keywords_overrule_what_is_inferred():
    def picky(x):
        is_plain = x.is_contiguous() and x.dtype == torch.float32 and x.shape[1] in (32, 64)
        return x.sum(-1) if is_plain and x.min() >= -9 and x.max() <= 9 else x.sum(-1) + 1

    stated = {"sizes": {64: [32, 64]}, "dtypes": [], "layouts": False, "values": {"x": (-9, 9)}}
    assert check(picky, rows(), like=row_sum, **stated).sizes["x.shape[1]"] == (32, 64)
    for left_out in stated:
        failure(picky, rows(), like=row_sum, **{k: v for k, v in stated.items() if k != left_out})


def test_nan_is_drawn_only_if_asked_for():
    def drops_nan(x):
        return torch.where(x > 0, x, 0)

    check(drops_nan, rows(), like=torch.relu)
    assert "nan" in failure(drops_nan, rows(), like=torch.relu, non_finite=True)


def test_the_test_to_paste_fails_until_the_kernel_is_fixed():
    text = failure(short_sum, rows(), like=row_sum)
    assert text.startswith("short_sum gives wrong values, only when x.shape[1] is over 100.")
    assert re.search(r"\[0\] +100 +101", text)
    source = text.split("A test to paste:\n\n")[1].split("\n\n")[0]
    scope = {"torch": torch, "opdrift": opdrift, "short_sum": short_sum, "row_sum": row_sum}
    exec(source, scope)
    with pytest.raises(opdrift.Mismatch):
        scope["test_short_sum_smallest_failure"]()
    scope["short_sum"] = row_sum
    scope["test_short_sum_smallest_failure"]()


def test_a_failing_call_is_tried_first_next_time_even_beside_a_damaged_one():
    failure(short_sum, rows(), like=row_sum)
    (kept,) = Path(".opdrift").glob("*/*.json")
    kept.write_bytes(b"\xef\xbb\xbf" + kept.read_bytes().replace(b"\n", b"\r\n"))
    kept.with_name("cut.json").write_text('{"sizes": [')
    assert failure(short_sum, rows(), like=row_sum, seed=2).endswith("in 2 calls.")


def past_the_end(tensor, elements):
    return tensor.data_ptr() + (tensor.numel() + elements) * tensor.element_size()


def test_stray_accesses_are_seen():
    def writes(x):
        out = torch.empty(x.shape, dtype=x.dtype).copy_(x.detach())
        if x.numel() % 2:
            ctypes.memset(past_the_end(out, 0), 0, 1)
        return out

    def reads(x):
        if x.shape[1] > 70:
            ctypes.string_at(past_the_end(x, 64), 1)
        return x.clone()

    assert "It wrote past the end of a tensor" in failure(writes, rows(), like=torch.clone)
    text = failure(reads, rows(), like=torch.clone, layouts=False)
    assert "crashes, only when x.shape[1] is over 70" in text
    assert "SIGSEGV" in text
    assert "in reads" in text


def test_wrong_dtypes_changing_results_and_gradients_with_no_like_are_seen():
    counter = itertools.count()

    class Steep(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, grad: grad * 2.2)

    assert "wrong dtype" in failure(lambda x: x.float().sin(), rows(), like=torch.sin)
    assert "two results" in failure(lambda x: x + next(counter), rows())
    assert "Finite differences give" in failure(Steep, rows())


def test_a_hang_or_an_exit_fails_only_its_own_check():
    def hangs(x):
        while x.shape[1] > 64:
            time.sleep(1)
        return x + 1

    assert "hangs" in failure(
        hangs,
        rows(),
        like=lambda x: x + 1,
        hang_seconds=2,
        seconds=5,
        layouts=False,
        dtypes=[],
        sizes={4: [4], 64: [64, 65]},
    )
    assert "ended the process with status 7" in failure(
        lambda x: os._exit(7), rows(), like=torch.sin
    )


def test_refusals_are_counted_and_too_many_do_not_pass():
    def only_float32(x):
        assert x.dtype == torch.float32, "float32 only"
        return x.sin()

    def only_the_example(x):
        assert x.shape == (4, 64)
        return x.sin()

    assert check(only_float32, rows(), like=torch.sin).declined["AssertionError: float32 only"] > 5
    with pytest.raises(opdrift.Unchecked, match="declined by the kernel"):
        check(only_the_example, rows(), like=torch.sin)
    assert check(only_the_example, rows(), like=torch.sin, sizes=False).compared > 100
    with pytest.raises(opdrift.Unchecked, match="not comparable"):
        check(torch.sin, rows(), like=lambda x: x * torch.nan)
    assert "raises an error on the example" in failure(lambda x: x.view(7), rows(), like=torch.sin)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"like": lambda x: x @ x}, "`like` refuses the example: RuntimeError"),
        ({"like": F.dropout}, "two results for one call"),
        ({"like": torch.ones(1)}, "like must be callable"),
        ({"like": torch.sin, "second": 3}, "`like` refuses the example: TypeError"),
        ({"seconds": -1}, "seconds must be"),
        ({"seed": "a"}, "seed must be"),
        ({"sizes": {5: [1]}}, "no size 5"),
        ({"sizes": [5]}, "sizes must be"),
        ({"values": {"y": (0, 1)}}, "no tensor 'y'"),
        ({"values": {0: (1, 0)}}, "the lowest and the highest"),
        ({"dtypes": ["f16"]}, "dtypes must be"),
    ],
)
def test_bad_usage_says_what_is_wrong(options, words):
    with pytest.raises(opdrift.UsageError, match=words):
        check(torch.sin, rows(), **options)


def test_where_forking_is_unsafe_the_kernel_goes_to_a_new_process(monkeypatch):
    monkeypatch.setattr(supervisor, "may_fork", lambda subject: False)
    summary = check(lambda x: scale(x, 2.0), rows(), like=lambda x: x * 2, calls=30)
    assert "caller's process" not in str(summary)
    with open(os.devnull, "w") as unsendable:
        summary = check(lambda x: x * (not unsendable.closed), rows(), like=torch.clone, calls=30)
    assert "ran in the caller's process" in str(summary)


def test_a_recipe_gives_its_layout_and_refuses_nonsense():
    x = opdrift.tensor("f16[2,3] fill=ramp(1,1) layout=permuted(1,0)")
    assert (x.tolist(), x.stride(), x.dtype) == ([[1, 2, 3], [4, 5, 6]], (1, 2), torch.float16)
    with pytest.raises(opdrift.UsageError, match="no recipe"):
        opdrift.tensor("f16[2,3] fill=what")
