"""Trajectories against the papers' algorithms, in a plain loop and in the step that `aucraft fit` takes."""

import copy

import pytest
import torch
from torch import nn

from aucraft import losses, optim
from aucraft.config import TrainOptions
from aucraft.errors import InputError
from aucraft.sampling import PositiveRateSampler
from aucraft.training.plan import resolve
from aucraft.training.step import Stepper
from tests.losses import transcriptions
from tests.losses.support import close, snapshot
from tests.losses.transcriptions import weights_of

STEPS, MILESTONES = 30, (12, 21)
Y = (torch.arange(60) % 12 == 0).double()
X = torch.randn(60, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) + Y[:, None]
# Six places for five positives: every batch repeats one.
BATCHES = list(PositiveRateSampler(Y, 16, 0.4, num_batches=STEPS))
REGULARISED = {"weight_decay": 0.01, "cer": 0.05}
LEARNING_RATES = {"sgd": 0.5, "momentum": 0.05, "adam": 0.02, "amsgrad": 0.02, "pesg": 0.5}


def network():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)).double()
    for weight in (model[0].weight, model[2].weight):
        weight.data.abs_()  # the class means start further apart than a small margin
    return model


class PlainLoop:
    def __init__(self, name, style, options):
        self.model, self.loss_fn = network(), losses.create(name, labels=Y, **options).double()
        lr = LEARNING_RATES[style]
        if style == "pesg":
            self.optimizer = optim.PESG(self.model.parameters(), self.loss_fn, lr=lr, **REGULARISED)
            self.cer = optim.CER([], 0)
        else:
            weights = [*self.model.parameters(), *self.loss_fn.parameters()]
            self.optimizer = optim.create(style, weights, lr=lr, weight_decay=REGULARISED["weight_decay"])
            self.cer = optim.CER(weights, REGULARISED["cer"])
        self.schedule = optim.stage_schedule(self.optimizer, MILESTONES, 0.5)

    def step(self, number):
        batch = BATCHES[number]
        if number in MILESTONES:
            (self.optimizer if isinstance(self.optimizer, optim.PESG) else self.cer).next_stage()
        self.optimizer.zero_grad()
        self.loss_fn(self.model(X[batch]), Y[batch], batch).backward()
        self.cer.apply()
        self.optimizer.step()
        self.cer.record()
        self.schedule.step()
        return weights_of(self.model, self.loss_fn)


class FitLoop:
    def __init__(self, name, style, options):
        chosen = TrainOptions(
            loss=name, optimizer=style, lr=LEARNING_RATES[style], schedule="stages", stage_factor=0.5,
            milestones=tuple(end / STEPS for end in MILESTONES), **REGULARISED, **options,
        )  # fmt: skip
        self.model = network()
        self.stepper = Stepper(self.model, Y.numpy(), resolve(chosen, "table", len(Y)), STEPS)

    def step(self, number):
        batch = torch.tensor(BATCHES[number])
        self.stepper(self.model(X[batch]), Y[batch], batch)
        return weights_of(self.model, self.stepper.loss)


def assert_follows(transcription, name, style, options, **paper):
    lr = LEARNING_RATES[style] * (10 if style == "momentum" else 1)
    paper |= {} if style == "pesg" else {"style": style}
    expected = transcription(
        network(), X, Y, BATCHES, lr=lr, milestones=MILESTONES, factor=0.5, **REGULARISED, **paper
    )
    assert (expected[-1] - expected[0]).abs().max() > 0.05
    for kind in (PlainLoop, FitLoop):
        loop = kind(name, style, options)
        # Adam leaves nothing of a gradient's size, so rounding in one that is nearly 0 shows.
        close(torch.stack([loop.step(t) for t in range(STEPS)])[:, : expected.shape[1]], expected, 1e-7)
    return expected


@pytest.mark.parametrize(
    ("name", "style", "options"),
    [("psh", "sgd", {"margin": 0.5}), ("pl", "momentum", {"scale": 3.0}), ("psq", "adam", {})],
)
def test_algorithm_1(name, style, options):
    assert_follows(transcriptions.algorithm_1, name, style, options, loss=name, **options)


@pytest.mark.parametrize(
    ("name", "style"), [("csq", "sgd"), ("csh", "momentum"), ("ch", "adam"), ("cl", "sgd")]
)
def test_algorithm_2(name, style):
    options = {"centers": "learned", "gamma": 0.3}
    assert_follows(transcriptions.algorithm_2, name, style, options, loss=name, gamma=0.3)


@pytest.mark.parametrize(("surrogate", "style"), [("psh", "sgd"), ("pl", "adam"), ("psm", "amsgrad")])
def test_soap(surrogate, style):
    shared = {"gamma": 0.3, "floor": 0.3, "margin": 0.7, "scale": 4.0}
    options = {"surrogate": surrogate, "normalize": "sigmoid", **shared}  # the poster's, not fit's default
    assert_follows(transcriptions.soap, "soap", style, options, loss=surrogate, **shared)


@pytest.mark.parametrize(
    ("name", "options"),
    [("aucm", {}), ("aucm", {"prevalence": 0.1}), ("csq", {"margin": 0.01}), ("csh", {"margin": 0.01})],
)
def test_pesg(name, options):
    path = assert_follows(
        transcriptions.pesg, name, "pesg", {"centers": "learned", **options}, loss=name, **options
    )
    if name != "aucm":  # the bound on alpha, or its absence, came into play
        assert path[:, -1].min() < 0 if name == "csq" else path[:, -1].min() == 0


def leaves(state):
    if isinstance(state, dict | list | tuple):
        for value in state.values() if isinstance(state, dict) else state:
            yield from leaves(value)
    else:
        yield state


@pytest.mark.parametrize(
    ("name", "style", "options"), [("aucm", "pesg", {"centers": "learned"}), ("soap", "amsgrad", {})]
)
def test_resuming_in_the_middle_of_a_stage_is_exact(name, style, options):
    first, second = PlainLoop(name, style, options), PlainLoop(name, style, options)
    for number in range(15):
        first.step(number)
    for part in ("model", "loss_fn", "optimizer", "cer", "schedule"):
        state = snapshot(getattr(first, part))
        assert all(leaf is None or isinstance(leaf, torch.Tensor | int | float) for leaf in leaves(state))
        getattr(second, part).load_state_dict(state)
    for number in range(15, STEPS):
        close(second.step(number), first.step(number), 0)


@pytest.mark.parametrize("name", optim.NAMES)
def test_stock_optimisers_take_groups_and_a_gradient_that_comes_late(name):
    early, late = nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(2))
    optimizer = optim.create(name, iter([{"params": iter([early, late])}]), lr=0.1)
    assert type(optimizer) in (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW)
    for total in (early.sum, lambda: (early + late).sum()):
        total().backward()
        optimizer.step()
    assert (early < late).all() and (late < 1).all()


def test_cer_adds_the_gradient_of_its_penalty_and_skips_parameters_without_one():
    used, unused = nn.Parameter(torch.tensor([1.0])), nn.Parameter(torch.tensor([1.0]))
    cer = optim.CER([used, unused], 0.5)
    for value, next_stage, reference in ((2.0, False, 1), (4.0, True, 3), (9.0, False, 3)):
        used.data.fill_(value)
        cer.record()
        for _ in range(2 * next_stage):
            cer.next_stage()
        used.grad = torch.zeros(1)
        cer.apply()
        assert (used.grad.item(), unused.grad) == (2 * 0.5 * (value - reference), None)


def test_pesg_takes_the_loss_s_parameters_once_and_survives_a_copy():
    model, loss_fn = network(), losses.create("aucm", centers="learned").double()
    optimizer = optim.PESG([*model.parameters(), *loss_fn.parameters()], loss_fn, lr=0.1)
    assert len(optimizer.param_groups[0]["params"]) == 6
    model, loss_fn, optimizer = copy.deepcopy((model, loss_fn, optimizer))
    optimizer.step(lambda: loss_fn(model(X), Y).backward())
    assert loss_fn.alpha.item() > 0


def test_mistakes_are_named():
    weights = list(network().parameters())
    for loss_fn in (losses.create("aucm"), losses.create("ch", centers="learned"), losses.create("psh")):
        with pytest.raises(InputError, match='centers="learned"'):
            optim.PESG(weights, loss_fn, lr=0.1)
    with pytest.raises(InputError, match="Did you mean 'adamw'"):
        optim.create("AdamW", weights, lr=0.1)
    with pytest.raises(InputError, match="strength must be"):
        optim.CER(weights, -1)
    with pytest.raises(InputError, match="other parameters"):
        optim.CER(weights, 1).load_state_dict(optim.CER(weights[1:], 1).state_dict())
