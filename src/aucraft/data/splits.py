"""Dividing rows into parts that share the positives fairly and keep each group whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


@dataclass(frozen=True)
class Split:
    """Positions of the rows in each part, ascending. `test` may be empty."""

    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    def parts(self) -> dict[str, np.ndarray]:
        return {"train": self.train, "valid": self.valid, "test": self.test}

    def without(self, rows: Sequence[int]) -> "Split":
        return Split(*(part[~np.isin(part, rows)] for part in self.parts().values()))


def partition(
    rows: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, shares: Sequence[float], seed: int
) -> list[np.ndarray]:
    """Deal `rows` into parts of about these shares.

    The groups with positives of the rarest task are dealt first, then those of the next task, and last
    the groups with no positive, which even out the sizes. `labels` and `groups` cover the whole data set.
    """
    member = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    positives = labels.reshape(len(labels), -1)[rows] == 1
    counted = [positives[:, task] for task in np.argsort(positives.sum(axis=0), kind="stable")]
    part_of = np.full(member.max(initial=-1) + 1, -1)
    random = np.random.default_rng(seed)
    for mask in [*counted, ~positives.any(axis=1)]:
        weights = np.bincount(member[mask], minlength=len(part_of))
        dealt = part_of >= 0
        held = np.bincount(part_of[dealt], weights[dealt], minlength=len(shares))
        waiting = random.permutation(np.flatnonzero(~dealt & (weights > 0)))
        part_of[waiting] = _deal(weights[waiting], _quotas(shares, int(weights.sum())) - held)
    return [np.sort(rows[part_of[member] == part]) for part in range(len(shares))]


def _quotas(shares: Sequence[float], total: int) -> np.ndarray:
    """Each part's due. A small part is owed at least one, at the cost of the largest."""
    fractions = np.asarray(shares) / sum(shares)
    quotas = fractions * total
    if total >= np.count_nonzero(fractions):
        quotas = np.where(fractions > 0, np.maximum(quotas, 1), 0)
        quotas[fractions.argmax()] -= quotas.sum() - total
    return np.where(fractions > 0, quotas, -np.inf)


def _deal(weights: np.ndarray, owed: np.ndarray) -> np.ndarray:
    """A part for each group: heavy ones go where most is owed, and the rest are cut in proportion."""
    parts = np.zeros(len(weights), dtype=np.int64)
    heavy = weights * 200 > weights.sum()
    for group in sorted(np.flatnonzero(heavy), key=lambda group: -weights[group]):
        parts[group] = owed.argmax()
        owed[parts[group]] -= weights[group]
    light = weights[~heavy]
    if len(light):
        edges = np.cumsum(np.maximum(owed, 0))
        parts[~heavy] = np.searchsorted(edges, (np.cumsum(light) - light / 2) / light.sum() * edges[-1])
    return parts


def hold_out(
    rows: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, fraction: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows kept, and about `fraction` of them held out."""
    kept, held = partition(rows, labels, groups, (1 - fraction, fraction), seed)
    return kept, held


def ordered_group_split(groups: np.ndarray, valid_fraction: float, test_fraction: float) -> Split:
    """MoleculeNet's scaffold rule: groups from the largest down fill train, then valid, then test."""
    _, first, member, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    train_room = (1 - valid_fraction - test_fraction) * len(groups) + 1e-9
    both_room = (1 - test_fraction) * len(groups) + 1e-9
    filled = [0, 0, 0]
    part_of = np.empty(len(sizes), dtype=np.int64)
    for group in np.lexsort((first, sizes))[::-1]:
        size = sizes[group]
        part = 0 if filled[0] + size <= train_room else 1 if filled[0] + filled[1] + size <= both_room else 2
        part_of[group] = part
        filled[part] += size
    return Split(*(np.flatnonzero(part_of[member] == part) for part in range(3)))


def join_groups(groupings: Sequence[np.ndarray]) -> np.ndarray | None:
    """The finest grouping in which rows stay together if any of these puts them together."""
    if not groupings:
        return None
    count = len(groupings[0])
    leaders = []
    for grouping in groupings:
        _, first, member = np.unique(grouping, return_index=True, return_inverse=True)
        leaders.append(first[member])
    rows = np.tile(np.arange(count), len(groupings))
    links = coo_array((np.ones(len(rows)), (rows, np.concatenate(leaders))), shape=(count, count))
    return connected_components(links, directed=False)[1]
