"""One suite that holds every loss to the nine points of the contract. The ninth is in test_ranks.py."""

import copy
import inspect
import warnings

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from aucraft import losses
from aucraft.errors import InputError
from tests.losses.support import (
    NEEDS_LABELS,
    PER_ROW,
    ROUTES,
    close,
    make,
    snapshot,
    some_labels,
    some_scores,
    step,
)

pytestmark = pytest.mark.parametrize("name", losses.NAMES)
on_both_routes = pytest.mark.parametrize("route", ROUTES)

Y, MANY = some_labels(), some_labels(tasks=3, missing=0.3)
Z, WIDE = some_scores(Y), some_scores(MANY)


def normalisations(name):
    if "normalize" not in losses.options(name):
        return [{}]
    return [{"normalize": how} for how in ("none", "sigmoid", "l1", "l2", "batchnorm")]


def test_1_it_is_a_module_with_keyword_options_and_no_device(name):
    loss_fn = losses.create(name, labels=Y)
    assert isinstance(loss_fn, torch.nn.Module)
    assert type(loss_fn).__name__ in losses.__all__
    assert list(inspect.signature(loss_fn.forward).parameters) == ["scores", "labels", "index"]
    assert all(p.kind is p.KEYWORD_ONLY for p in inspect.signature(type(loss_fn)).parameters.values())
    assert all(f"{option}=" in repr(loss_fn) for option in losses.options(name))
    assert loss_fn.needs_pairs == (name not in ("ce", "cb-ce", "focal", "ldam"))
    with pytest.raises(InputError, match="no option 'device'"):
        losses.create(name, labels=Y, device="cpu")


@on_both_routes
def test_2_shapes_and_codings_of_labels_agree(name, route):
    expected = step(make(name, route, labels=Y), Z, Y)
    for labels in (Y.bool(), Y.long(), Y.to(torch.uint8), Y.bfloat16(), 2 * Y.int() - 1, 2 * Y[:, None] - 1):
        for scores in (Z, Z[:, None]):
            value, gradient = step(make(name, route, labels=labels), scores, labels)
            assert value.shape == () and gradient.shape == scores.shape
            close((value, gradient.flatten()), expected)


@on_both_routes
def test_2_a_missing_label_takes_its_cell_out(name, route):
    for options in normalisations(name):
        value, gradient = step(make(name, route, labels=MANY, **options), WIDE, MANY)
        assert not gradient[MANY.isnan()].any()
        moved = torch.where(MANY.isnan(), 1e200, WIDE)
        close(step(make(name, route, labels=MANY, **options), moved, MANY), (value, gradient))


@on_both_routes
def test_2_tasks_are_averaged_over_those_that_the_batch_defines(name, route):
    labels = MANY.clone()
    labels[:, 1] = torch.nan
    value, gradient = step(make(name, route, labels=labels), WIDE, labels)
    apart = [step(make(name, route, labels=labels[:, t]), WIDE[:, t], labels[:, t]) for t in (0, 2)]
    close(value, (apart[0][0] + apart[1][0]) / 2)
    close(gradient, torch.stack([apart[0][1], 0 * Z, apart[1][1]], 1) / 2)


def test_3_scores_that_look_like_probabilities_are_treated_like_any_others(name):
    inside = Z.sigmoid()
    inside[1] = 1 - 1e-9
    outside = inside + 2e-9 * (torch.arange(len(Z)) == 1)
    close(step(make(name, labels=Y), inside, Y)[0], step(make(name, labels=Y), outside, Y)[0], 1e-6)
    if "normalize" in losses.options(name):
        plain = make(name, labels=Y, normalize="none")
        close(step(plain, Z.sigmoid(), Y)[0], step(make(name, labels=Y), Z, Y)[0])


def test_4_well_ranked_scores_have_the_lower_value_whatever_came_before(name):
    good = 3 * Y - 1.5 + 0.2 * Z
    for options in normalisations(name):
        loss_fn = make(name, labels=Y, **options)
        for _ in range(3):
            assert step(loss_fn, good, Y)[0] < step(loss_fn, -good, Y)[0]


@pytest.mark.parametrize("with_labels", [True, False])
def test_5_it_trains_under_a_stock_optimiser_over_the_model_alone(name, with_labels):
    generator = torch.Generator().manual_seed(0)
    y = (torch.arange(256) % 8 == 0).float()
    x = torch.randn(256, 4, generator=generator) + 1.5 * y[:, None]
    weight = torch.tensor([0.2, -0.5, 0.1, -0.3], requires_grad=True)
    loss_fn = losses.create(name, labels=y if with_labels or name in NEEDS_LABELS else None)
    assert not list(loss_fn.parameters())
    optimizer = torch.optim.Adam([weight], lr=0.05)
    for index in torch.randint(256, (60, 64), generator=generator):
        optimizer.zero_grad()
        loss_fn(x[index] @ weight, y[index], index if with_labels else None).backward()
        optimizer.step()
    scores = (x @ weight).detach()
    assert (scores[y == 1, None] > scores[y == 0]).float().mean() > 0.93


@on_both_routes
def test_6_one_class_one_row_or_no_label_is_finite(name, route):
    for labels, scores in ((Y, Z), (MANY, WIDE)):
        for options in normalisations(name):
            loss_fn = make(name, route, labels=labels, **options)
            for rows in ([0, 2], [1, 3], [0], [1], []):
                index = torch.tensor(rows, dtype=torch.int64)
                for y in (labels[index], labels[index] * torch.nan):
                    value, gradient = step(loss_fn, scores[index].float(), y, index)
                    assert value.isfinite() and gradient.isfinite().all()
            assert all(state.isfinite().all() for state in loss_fn.state_dict().values())


@on_both_routes
def test_6_saturated_or_constant_scores_give_no_nan_and_no_warning(name, route):
    for labels, scores in ((Y, Z), (MANY, WIDE)):
        for options in normalisations(name):
            loss_fn = make(name, route, labels=labels, **options)
            for size in (0, 100, -1e4, torch.inf, 1):
                with warnings.catch_warnings(action="error"):
                    value, gradient = step(loss_fn, scores.sign().float() * size, labels)
                assert value.isfinite() and gradient.isfinite().all(), (options, size)
            assert all(state.isfinite().all() for state in loss_fn.state_dict().values())


@on_both_routes
def test_6_a_nan_score_gives_a_nan_loss_and_stays_out_of_the_state(name, route):
    for labels, scores in ((Y, Z), (MANY, WIDE)):
        loss_fn = make(name, route, labels=labels)
        step(loss_fn, scores, labels)
        before = snapshot(loss_fn)
        for row in (0, 1):
            value, gradient = step(loss_fn, scores.index_fill(0, torch.tensor(row), torch.nan), labels)
            assert value.isnan() and gradient.isnan().any()  # a gradient scaler then skips the step
            close(loss_fn.state_dict(), before, 0)


@on_both_routes
@pytest.mark.parametrize("with_labels", [True, False])
def test_7_a_fresh_loss_resumes_exactly_from_the_state_dict(name, route, with_labels):
    options = {"defer_steps": 3} if name == "ldam" else {}
    labels = MANY if with_labels or name in NEEDS_LABELS else None
    first, second = (make(name, route, labels=labels, **options) for _ in range(2))
    for seed in range(2):
        step(first, some_scores(MANY, seed).float(), MANY)
    second.load_state_dict(first.state_dict())
    third = copy.deepcopy(first)
    for seed in range(2, 5):
        results = [step(each, some_scores(MANY, seed).float(), MANY) for each in (first, second, third)]
        close(results[1:], results[:1] * 2, 0)


@on_both_routes
def test_7_eval_mode_needs_no_index_and_leaves_the_state_alone(name, route):
    loss_fn = make(name, route, labels=MANY)
    step(loss_fn, WIDE, MANY)
    before = snapshot(loss_fn)
    with torch.inference_mode():
        value = loss_fn.eval()(WIDE * 2, MANY)
    close(loss_fn.state_dict(), before, 0)
    close(value, step(loss_fn.train(), WIDE * 2, MANY)[0])


def test_7_the_state_follows_to_but_never_below_float32(name):
    loss_fn = make(name, labels=Y)
    step(loss_fn, Z, Y)
    before = snapshot(loss_fn)
    for asked, kept in ((torch.float64, torch.float64), (torch.bfloat16, torch.float32)):
        states = loss_fn.to(asked).state_dict()
        assert all(state.dtype in (kept, torch.int64) for state in states.values())
        close(states, before, 0)
    assert all(state.is_meta for state in loss_fn.to("meta").state_dict().values())
    assert not any(isinstance(value, torch.Tensor) for value in vars(loss_fn).values())


@on_both_routes
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_8_half_precision_is_computed_in_float32(name, route, half):
    for labels, scores in ((Y, Z.to(half)), (MANY, WIDE.to(half))):
        exact = step(make(name, route, labels=labels), scores.double(), labels)
        with torch.autocast("cpu", dtype=half):
            value, gradient = step(make(name, route, labels=labels), scores, labels)
        assert (exact[0].dtype, value.dtype, gradient.dtype) == (torch.float64, torch.float32, half)
        close(value, exact[0], 1e-5)
        close(gradient, exact[1], 2e-3)


@on_both_routes
def test_inputs_are_never_changed(name, route):
    for labels, scores in ((Y, Z), (MANY, WIDE), (MANY.T.contiguous().T, WIDE.T.contiguous().T)):
        inputs = (scores.clone(), labels.clone(), torch.arange(len(Y)))
        inputs[0][5] = torch.inf
        before = copy.deepcopy(inputs)
        make(name, route, labels=inputs[1], **normalisations(name)[0])(*inputs)
        torch.testing.assert_close(inputs, before, rtol=0, atol=0, equal_nan=True)


def test_the_value_can_be_scaled_in_place_and_differentiated_later(name):
    expected = step(make(name, labels=Y), Z, Y)[1]
    loss_fn, scores = make(name, labels=Y), Z.clone().requires_grad_()
    value = loss_fn(scores, Y, torch.arange(len(Y)))
    step(loss_fn, -Z, Y)
    value /= 4
    value.backward(retain_graph=True)
    value.backward()
    close(scores.grad, expected / 2)


@on_both_routes
def test_an_index_that_is_needed_must_be_there_and_in_range(name, route):
    loss_fn = make(name, route, labels=Y)
    if name not in PER_ROW:
        close(loss_fn(Z, Y), make(name, route, labels=Y)(Z, Y, torch.arange(len(Y))))
        return
    before = snapshot(loss_fn)
    with pytest.raises(InputError, match=r"loss_fn\(scores, labels, index\)"):
        loss_fn(Z, Y)
    for shift, stray in ((1, len(Y)), (-1, -1)):
        with pytest.raises(InputError, match=f"index {stray} is out of range"):
            loss_fn(Z, Y, torch.arange(len(Y)) + shift)
    close(loss_fn.state_dict(), before, 0)


@settings(max_examples=6)
@given(seed=st.integers(0, 10_000), rows=st.integers(4, 20), tasks=st.integers(1, 4), ties=st.booleans())
def test_the_order_of_rows_and_tasks_the_route_and_the_path_do_not_matter(name, seed, rows, tasks, ties):
    generator = torch.Generator().manual_seed(seed)
    labels = some_labels(rows, tasks, 0.3, seed)
    down, across = torch.randperm(rows, generator=generator), torch.randperm(tasks, generator=generator)
    plain = make(name, labels=labels).double()
    ways = [("numpy", "dense"), ("numpy", "fast"), ("torch", "dense"), ("torch", "fast")]
    others = [make(name, *way, labels=labels[:, across]).double() for way in ways]
    for turn in range(2):
        index = torch.randint(rows, (rows,), generator=generator)
        y, z = labels[index], some_scores(labels, seed + turn)
        z = z.round() + 0.1 if ties else z
        value, gradient = step(plain, z, y, index)
        for other in others:
            result = step(other, z[down][:, across], y[down][:, across], index[down])
            close(result, (value, gradient[down][:, across]))
