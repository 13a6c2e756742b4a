import json
from collections import Counter
from itertools import chain, islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from aucraft.errors import InputError
from aucraft.sampling import PositiveRateSampler
from tests.losses.support import some_labels

ONE, MANY = some_labels(90, missing=0.1).numpy(), some_labels(90, 7, missing=0.7).numpy()
KINDS = pytest.mark.parametrize(
    ("labels", "rate"), [(ONE, 0.5), (ONE, None), (MANY, 0.25)], ids=["one", "plain", "many"]
)


def epochs(sampler, count):
    return [batch for _ in range(count) for batch in sampler]


@given(
    positives=st.integers(1, 70), negatives=st.integers(1, 70), size=st.integers(2, 24),
    rate=st.floats(0.001, 0.999), seed=st.integers(0, 2**32),
)  # fmt: skip
def test_each_class_fills_its_places_without_replacement(positives, negatives, size, rate, seed):
    labels = np.array([1] * positives + [np.nan] * 3 + [0] * negatives)
    sampler = PositiveRateSampler(labels, size, rate, seed)
    assert len(sampler) == -(-(positives + negatives) // size)
    batches = epochs(sampler, 8)
    assert len(batches) == 8 * len(sampler) and all(len(batch) == size for batch in batches)
    quota = min(max(1, round(rate * size)), size - 1)
    for label, count, places in ((1, positives, quota), (0, negatives, size - quota)):
        hands = [[row for row in batch if labels[row] == label] for batch in batches]
        assert all(len(hand) == places and len(set(hand)) == min(places, count) for hand in hands)
        drawn = list(chain(*hands))
        for start in range(0, len(drawn), count):
            assert max(Counter(drawn[start : start + count]).values()) == 1


def test_plain_shuffling_gives_each_labelled_row_once_an_epoch():
    sampler = PositiveRateSampler(ONE, 16, None)
    first, second = (list(chain(*sampler)) for _ in range(2))
    assert sorted(first) == sorted(second) == np.flatnonzero(~np.isnan(ONE)).tolist()
    assert first != second
    assert len(list(PositiveRateSampler(np.zeros(5), 2, None, num_batches=7))) == 7


def test_every_task_meets_positives_however_rare():
    labels = np.zeros((1000, 12))
    labels[:500, 0], labels[600:] = 1, np.nan
    labels[np.arange(501, 512), np.arange(1, 12)] = 1
    labels[:, 5] = np.nan
    batches = epochs(PositiveRateSampler(labels, 22, 0.5), 2)
    assert all((np.nansum(labels[batch], 0) > 0).sum() == 11 for batch in batches)
    assert set(chain(*batches)) == set(range(600))


def test_with_more_tasks_than_places_they_take_turns_over_all_their_positives():
    labels = np.full((130, 40), np.nan)
    labels[np.arange(120), np.arange(120) % 40], labels[120:] = 1, 0
    drawn = [row for row in chain(*PositiveRateSampler(labels, 8, 0.5, num_batches=30)) if row < 120]
    assert len({row % 40 for row in drawn[:40]}) == 40
    assert sorted(drawn) == list(range(120))


@KINDS
def test_the_seed_alone_fixes_the_batches(labels, rate):
    before = torch.get_rng_state()
    same, again, other = (epochs(PositiveRateSampler(labels, 16, rate, seed), 2) for seed in (1, 1, 2))
    assert same == again != other
    assert all(type(row) is int for row in same[0])
    assert torch.equal(before, torch.get_rng_state())


@KINDS
@pytest.mark.parametrize("world", [2, 3, 20])
def test_the_global_batch_is_the_same_at_any_world_size(labels, rate, world):
    shards = [
        epochs(PositiveRateSampler(labels, 16, rate, rank=r, world_size=world), 2) for r in range(world)
    ]
    steps = list(zip(*shards, strict=True))
    assert [list(chain(*step)) for step in steps] == epochs(PositiveRateSampler(labels, 16, rate), 2)
    assert all(max(map(len, step)) - min(map(len, step)) <= 1 for step in steps)


def test_each_shard_has_its_share_of_the_positives():
    for rank in range(4):
        sampler = PositiveRateSampler(ONE, 32, 0.25, rank=rank, world_size=4)
        assert {ONE[batch].sum() for batch in sampler} == {2}


@KINDS
@pytest.mark.parametrize("taken", [0, 2, 99])
def test_it_resumes_exactly_from_a_small_json_state(labels, rate, taken):
    first, second = PositiveRateSampler(labels, 8, rate, seed=3), PositiveRateSampler(labels, 8, rate)
    epochs(first, 3)
    running = iter(first)
    done = list(islice(running, taken))
    text = json.dumps(first.state_dict())
    assert len(text) < 200
    second.load_state_dict(json.loads(text))
    second.set_epoch(3 + (len(done) == len(first)))
    expected = (list(running) or list(first)) + epochs(first, 2)
    assert epochs(second, 3) == expected


def test_set_epoch_jumps():
    first, second = (PositiveRateSampler(ONE, 8) for _ in range(2))
    epochs(first, 4)
    second.set_epoch(4)
    assert list(second) == list(first)


def test_it_serves_a_data_loader_with_any_coding():
    y = torch.arange(50) % 10 == 0
    for labels in (y, y.tolist(), 2 * y.long() - 1, y.float()[:, None]):
        loader = DataLoader(range(50), batch_sampler=PositiveRateSampler(labels, 10))
        assert [batch.tolist() for batch in loader] == list(PositiveRateSampler(y, 10))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 0]}, "no positive"),
        ({"labels": [1, 1]}, "no negative"),
        ({"labels": [np.nan]}, "Every label is missing"),
        ({"labels": [0, 1, 2]}, "row 2 holds 2"),
        ({"positive_rate": 1}, "between 0 and 1"),
        ({"batch_size": 1}, "2 or more"),
        ({"seed": -1}, "seed must be"),
        ({"num_batches": 0}, "num_batches must be"),
        ({"rank": 2, "world_size": 2}, "below world_size"),
        ({"world_size": 2}, "Pass rank"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        PositiveRateSampler(**{"labels": ONE, **arguments})


def test_the_state_of_another_sampler_is_refused():
    with pytest.raises(InputError, match="batch_size 8, and this one 16"):
        PositiveRateSampler(ONE, 16).load_state_dict(PositiveRateSampler(ONE, 8).state_dict())
