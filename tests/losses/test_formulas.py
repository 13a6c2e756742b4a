"""Values and gradients against brute force, on every route and path, over sequences of steps."""

import doctest
import importlib

import pytest
import torch
from sklearn.metrics import average_precision_score, roc_auc_score

from aucraft import losses
from aucraft.losses import pairs
from tests.losses.oracle import Oracle
from tests.losses.support import NEEDS_LABELS, ROUTES, close, make, some_labels, some_scores, step

PAIR_SUMS = ("psq", "psh", "ph", "pl", "psm", "pbh", "soap", "smoothap", "pauc-cvar")
VARIANTS = [
    *[(name, {}) for name in losses.NAMES],
    *[(name, {"margin": 0.3}) for name in ("psq", "psh", "ph", "csq")],
    *[(name, {"scale": 7.0}) for name in ("pl", "psm", "cl")],
    *[("pbh", {"margin": 0.3, "scale": scale}) for scale in (0.2, 0.7, 3.0)],
    *[(name, {"margin": 0.05, "gamma": 0.3}) for name in ("csh", "ch")],
    ("pl", {"scale": 2000.0}),
    ("aucm", {"prevalence": 0.1, "gamma": 0.5}),
    ("soap", {"margin": 0.4, "gamma": 0.2, "floor": 0.15}),
    ("soap", {"surrogate": "pl", "scale": 3.0, "prevalence": 0.05}),
    ("soap", {"surrogate": "psm", "scale": 5.0, "gamma": 1.0}),
    ("cb-ce", {"beta": 0.9}),
    ("focal", {"power": 0.5}),
    ("ldam", {"scale": 30.0, "margin": 0.2, "defer_steps": 2}),
    ("smoothap", {"tau": 0.01}),
    ("fastap", {"bins": 4}),
    ("minmax", {"anchors": 3, "eta": 5.0, "prevalence": 0.1}),
    ("pauc-cvar", {"max_fpr": 0.1, "eta": 0.3, "surrogate": "pl"}),
    ("pauc-kl", {"lam": 0.1, "gamma": 0.4, "surrogate": "ph"}),
    ("tpauc", {"lam": 0.3, "tau": 0.7, "gamma": 0.4, "surrogate": "psm"}),
]


def follow(name, options, route, path, tasks, remember=True, ties=False, steps=4):
    """Run the loss and the oracle side by side on batches drawn with replacement, so with repeated indices."""
    labels = some_labels(20, tasks, missing=0.25)
    given = labels if remember or name in NEEDS_LABELS else None
    ours, oracle = make(name, route, path, labels=given, **options).double(), Oracle(name, given, **options)
    for seed in range(steps):
        index = torch.randint(20, (18,), generator=torch.Generator().manual_seed(seed))
        y = labels[index]
        if tasks and seed == 1:
            y[y[:, 0] == 0, 0] = torch.nan  # a task with one class sits this step out
        z = some_scores(y, seed)
        z = (z * 2).round() / 2 if ties else z
        close(step(ours, z, y, index), oracle(z, y, index))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
def test_a_sequence_of_steps_matches_brute_force(name, options, route):
    for path in ("dense", "fast") if name in PAIR_SUMS else ("auto",):
        for tasks in (None, 3):
            follow(name, options, route, path, tasks)
            follow(name, options, route, path, tasks, remember=False, steps=2)


@pytest.mark.parametrize("normalize", ["none", "l1", "l2", "batchnorm"])
@pytest.mark.parametrize("name", [name for name in losses.NAMES if "normalize" in losses.options(name)])
def test_every_normalisation(name, normalize):
    for route, tasks in (("numpy", None), ("numpy", 2), ("torch", 2)):
        follow(name, {"normalize": normalize}, route, "fast", tasks, steps=2)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("path", ["dense", "fast"])
@pytest.mark.parametrize("name", [*PAIR_SUMS, "pauc-kl", "tpauc"])
def test_tied_scores_and_pairs_exactly_on_a_kink(name, path, route):
    options = {"normalize": "none"} | ({"scale": 2.0} if name == "pbh" else {})
    for tasks in (None, 2):
        follow(name, options, route, path, tasks, ties=True, steps=2)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kept", [50, 10_000])
@pytest.mark.parametrize("name", ["psh", "pl", "soap", "pauc-cvar", "tpauc"])
def test_working_in_blocks_changes_nothing(name, kept, route, monkeypatch):
    monkeypatch.setattr(pairs, "_BLOCK", {False: 50, True: 150})
    monkeypatch.setattr(pairs, "_KEPT", {False: kept, True: kept})
    for path in ("dense", "fast"):
        for tasks in (None, 3):
            follow(name, {}, route, path, tasks, steps=2)


@pytest.mark.parametrize(
    ("name", "options", "rows", "chosen"),
    [
        ("psh", {}, 64, pairs.Dense),
        ("psh", {}, 900, pairs.Sorted),
        ("soap", {}, 900, pairs.Sorted),
        ("pl", {}, 900, pairs.Chebyshev),
        ("psm", {"normalize": "none", "scale": 2.0}, 900, pairs.Chebyshev),
        ("pl", {"normalize": "none", "scale": 100.0}, 900, pairs.Blocked),
    ],
)
def test_the_path_is_chosen_by_size_and_range(name, options, rows, chosen, monkeypatch):
    used, rows_of = [], chosen._rows
    monkeypatch.setattr(chosen, "_rows", lambda *arguments: used.append(1) or rows_of(*arguments))
    y = some_labels(rows)
    z = some_scores(y)
    close(step(make(name, **options), z, y), Oracle(name, **options)(z, y))
    assert used


@pytest.mark.parametrize("name", ["psq", "psh", "pbh", "pl", "soap"])
def test_a_large_common_offset_costs_the_fast_paths_no_accuracy(name):
    y = some_labels(60, missing=0.2)
    z = (some_scores(y) + 10_000).float()
    close(step(make(name, path="fast", normalize="none"), z, y), Oracle(name, normalize="none")(z, y), 2e-6)


def test_identities_between_losses():
    y = some_labels()
    z = some_scores(y)
    h = z.sigmoid()
    spread, gap = (
        h[y == 1].var(correction=0) + h[y == 0].var(correction=0),
        h[y == 1].mean() - h[y == 0].mean(),
    )
    close(step(make("psq"), z, y)[0], spread + (1 - gap) ** 2)
    close(step(make("ce"), z, y)[0], torch.nn.functional.binary_cross_entropy_with_logits(z, y))
    close(step(make("focal", power=0), z, y), step(make("ce"), z, y))
    plain = step(make("psh"), z, y)
    for labels in (None, y):
        close(step(make("pauc-cvar", max_fpr=1, labels=labels), z, y), plain)
        close(step(make("pauc-kl", lam=1e7, labels=labels), z, y), plain, 1e-6)
        close(step(make("tpauc", lam=1e7, tau=1e7, labels=labels), z, y), plain, 1e-6)


def test_sharp_surrogates_give_the_metrics():
    y = some_labels(40)
    z = some_scores(y)
    assert 1 - make("psm", scale=1e6)(z, y).item() == pytest.approx(roc_auc_score(y, z))
    assert 1 - make("smoothap", tau=1e-6)(z, y).item() == pytest.approx(average_precision_score(y, z))
    assert 1 - make("fastap", bins=100_000)(z, y).item() == pytest.approx(average_precision_score(y, z), 0.02)


@pytest.mark.parametrize("name", ["pauc-kl", "tpauc"])
def test_log_space_survives_exponents_far_beyond_float64(name):
    y = torch.tensor([1.0, 0.0, 0.0])
    loss_fn = make(name, labels=y, normalize="none", lam=0.01)
    for _ in range(2):
        value, gradient = step(loss_fn, torch.tensor([0.0, 99.0, 0.0]), y)
        close(value, torch.tensor(100.0**2), 1e-5)
        close(gradient, torch.tensor([-200.0, 200.0, 0.0]), 0.1)


@pytest.mark.parametrize(
    "module", ["losses", "losses.pairwise", "losses.composite", "losses.precision", "sampling"]
)
def test_docstring_examples(module):
    result = doctest.testmod(importlib.import_module(f"aucraft.{module}"))
    assert result.attempted and not result.failed
