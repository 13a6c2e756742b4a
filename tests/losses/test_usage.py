"""Mistakes that users make, the size of the state, and what importing costs."""

import subprocess
import sys
from typing import get_args

import pandas as pd
import pytest
import torch

from aucraft import losses
from aucraft.config import LossName
from aucraft.errors import InputError
from tests.losses.support import PER_ROW, ROUTES, close, make, snapshot, some_labels, some_scores, step

Y, MANY = some_labels(), some_labels(tasks=3, missing=0.3)
Z, WIDE = some_scores(Y), some_scores(MANY)


def test_the_names_are_those_of_the_command_line():
    assert get_args(LossName) == losses.NAMES
    assert len(losses.NAMES) == 22


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sop", {}, "Did you mean 'soap'"),
        ("psh", {"margn": 1}, "Did you mean 'margin'"),
        ("psh", {"gamma": 0.5}, "no option 'gamma'"),
        ("psh", {"margin": -1}, "margin must be"),
        ("psh", {"margin": "1"}, "margin must be"),
        ("psh", {"normalize": None}, "none, sigmoid, l1, l2, batchnorm"),
        ("pl", {"scale": float("inf")}, "scale must be"),
        ("csh", {"gamma": 0}, "gamma must be"),
        ("csh", {"centers": "fixed"}, "tracked, learned"),
        ("soap", {"surrogate": "psq"}, "psh, pl, psm"),
        ("soap", {"margin": 0}, "above 0"),
        ("soap", {"prevalence": 1}, "between 0 and 1"),
        ("fastap", {"bins": 2.5}, "whole number"),
        ("cb-ce", {}, "labels="),
        ("ldam", {}, "labels="),
        ("soap", {"labels": []}, "not empty"),
        ("soap", {"labels": ["yes", "no"]}, "Labels must be"),
        ("soap", {"labels": [0, 1, 2]}, "row 2 holds 2"),
    ],
)
def test_a_bad_name_or_option_says_what_would_do(name, options, message):
    with pytest.raises(InputError, match=message):
        losses.create(name, **options)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("scores", "labels", "index", "message"),
    [
        (Z[:3], torch.tensor([0, 1, 2]), None, "row 2 holds 2"),
        (Z[:3], torch.tensor([0, 0.9, 1]), None, "row 1 holds 0.8|row 1 holds 0.9"),
        (Z[:3], torch.tensor([0, 1, -1]), None, "both 0 and -1"),
        (Z[:3], Y[:2], None, r"shape \(3,\) and labels \(2,\)"),
        (WIDE[:3], Y[:3], None, "one score for each label"),
        (Z[0], Y[0], None, "shape"),
        (Y[:3].long(), Z[:3], None, "floating-point"),
        (Z[:3], Y[:3], torch.arange(2), "each of 3 rows"),
        (Z[:3], Y[:3], torch.zeros(3), "as integers"),
        (WIDE[:3], MANY[:3], None, r"3 task\(s\).*state of 1"),
    ],
)
def test_a_bad_batch_says_what_is_wrong(scores, labels, index, message, route):
    with pytest.raises(InputError, match=message):
        make("soap", route, labels=Y)(scores, labels, torch.arange(3) if index is None else index)


def test_labels_and_index_may_be_lists_arrays_or_frames():
    expected, index = step(make("soap", labels=MANY), WIDE, MANY), torch.arange(len(Y))
    for labels in (MANY.tolist(), MANY.numpy(), pd.DataFrame(MANY.numpy())):
        close(step(make("soap", labels=labels), WIDE, MANY), expected)
    for places in (
        index.tolist(),
        index.numpy(),
        index.int(),
        index[:, None],
        index.repeat_interleave(2)[::2],
    ):
        close(step(make("soap", labels=MANY), WIDE, MANY.numpy(), places), expected)


def test_a_stateless_loss_takes_any_number_of_tasks_at_any_call():
    loss_fn = losses.create("ce", labels=MANY)
    for scores, labels in ((Z, Y), (WIDE, MANY), (WIDE[:, :2], MANY[:, :2])):
        close(step(loss_fn, scores, labels), step(losses.create("ce"), scores, labels))


@pytest.mark.parametrize(("name", "options"), [("csh", {}), ("minmax", {}), ("aucm", {"centers": "learned"})])
def test_without_labels_the_first_training_batch_sets_the_tasks(name, options):
    loss_fn, sized = make(name, **options), make(name, labels=MANY, **options)
    loss_fn.load_state_dict(make(name, **options).state_dict())
    optimizers = [torch.optim.SGD([torch.zeros(1), *f.parameters()], lr=0.1) for f in (loss_fn, sized)]
    with torch.inference_mode():
        close(loss_fn.eval()(WIDE, MANY), sized.eval()(WIDE, MANY))
    for _ in range(2):
        close(step(loss_fn.train(), WIDE, MANY), step(sized.train(), WIDE, MANY))
        for optimizer in optimizers:
            optimizer.step()
    resumed = make(name, **options)
    resumed.load_state_dict(loss_fn.state_dict())
    close(resumed.state_dict(), sized.state_dict())
    for each in (loss_fn, resumed):
        with pytest.raises(InputError, match="state of 3"):
            each(Z, Y)


@pytest.mark.parametrize("name", PER_ROW)
def test_state_is_kept_for_positives_only(name):
    labels = torch.zeros(2000, 100)
    labels[:3] = 1
    assert sum(state.numel() for state in losses.create(name, labels=labels).state_dict().values()) < 1200


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", ["soap", "pauc-kl"])
def test_a_positive_that_the_training_labels_lack_uses_the_batch_s_own_estimate(name, route):
    loss_fn = make(name, route, labels=1 - Y)
    before = snapshot(loss_fn)
    for scores in (Z, -Z):
        close(step(loss_fn, scores, Y), step(make(name), scores, Y))
    close(loss_fn.state_dict(), before, 0)


@pytest.mark.parametrize("name", ["psh", "csh", "soap", "pauc-kl"])
def test_a_margin_can_be_changed_between_steps(name):
    loss_fn = make(name)
    loss_fn.margin = 0.3
    close(step(loss_fn, Z, Y), step(make(name, margin=0.3), Z, Y))


def test_a_second_derivative_is_refused_rather_than_wrong():
    scores = Z.clone().requires_grad_()
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(losses.create("psq")(scores, Y), scores, create_graph=True)


def test_importing_loads_nothing_heavy_beyond_torch_and_numpy():
    code = (
        "import sys, torch, numpy; before = set(sys.modules)\n"
        "import aucraft.losses, aucraft.sampling, aucraft.optim\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(result.stdout.split()) <= {"aucraft", "numpy"}
