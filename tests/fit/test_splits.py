import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aucraft.config import FitOptions
from aucraft.data.splits import join_groups, ordered_group_split, partition
from aucraft.data.tables import frame_source
from aucraft.errors import InputError
from aucraft.workflows.prepare import prepare_source
from tests.fit.samples import molecules, table


def prepared(frame, **options):
    return prepare_source(frame_source(frame), FitOptions(**options))


@given(st.integers(0, 10**6), st.integers(1, 600), st.integers(1, 3), st.integers(1, 200))
def test_every_row_lands_once_and_groups_stay_whole(seed, size, tasks, group_count):
    random = np.random.default_rng(seed)
    labels = random.choice([0, 1, np.nan], (size, tasks), p=[0.7, 0.1, 0.2])
    groups = random.integers(0, group_count, size)
    rows = np.flatnonzero(random.random(size) < 0.9)
    parts = partition(rows, labels, groups, (0.6, 0.4, 0), seed)
    assert sorted(np.concatenate(parts)) == list(rows)
    assert not set(groups[parts[0]]) & set(groups[parts[1]])
    assert len(parts[2]) == 0


@given(st.integers(0, 10**6), st.integers(3, 700), st.integers(3, 3000))
def test_each_part_gets_its_share_of_each_class(seed, positives, negatives):
    labels = np.repeat([1.0, 0.0], [positives, negatives])
    shares = (0.7, 0.15, 0.15)
    for part, share in zip(
        partition(np.arange(len(labels)), labels, None, shares, seed), shares, strict=True
    ):
        for value, count in ((1, positives), (0, negatives)):
            assert 1 <= (labels[part] == value).sum() == pytest.approx(share * count, abs=2)


def test_a_rare_task_reaches_every_part_beside_a_common_one():
    labels = np.zeros((1000, 2))
    labels[:500, 0], labels[[3, 400, 900], 1] = 1, 1
    assert [labels[part, 1].sum() for part in partition(np.arange(1000), labels, None, (8, 1, 1), 0)] == [
        1,
        1,
        1,
    ]


def test_the_ordered_rule_fills_train_first_from_the_largest_group():
    split = ordered_group_split(np.array([0, 0, 0, 0, 0, 1, 1, 2, 3, 4]), 0.1, 0.1)
    assert [part.tolist() for part in split.parts().values()] == [[0, 1, 2, 3, 4, 5, 6, 9], [8], [7]]


def test_groupings_join_through_shared_rows():
    joined = join_groups([np.array([0, 0, 1, 2, 3]), np.array([5, 6, 6, 7, 8])])
    assert joined[0] == joined[1] == joined[2]
    assert len(set(joined)) == 3


def test_named_groups_never_straddle_a_split_or_a_fold():
    frame = table().assign(clinic=np.arange(400) % 37)
    dataset = prepared(frame, target="churn", group="clinic")
    for split in (dataset.split, *dataset.folds(3, 0)):
        assert sum(frame["clinic"].iloc[rows].nunique() for rows in split.parts().values()) == 37
    assert "clinic" not in dataset.reader.columns


def test_molecules_are_split_by_scaffold_unless_told_otherwise():
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    scaffolds = molecules()["SMILES"].map(MurckoScaffoldSmiles)
    for split, apart in ((None, True), ("random", False)):
        parts = prepared(molecules(), target="active", split=split).split.parts().values()
        assert (sum(scaffolds.iloc[rows].nunique() for rows in parts) == scaffolds.nunique()) == apart


def test_two_spellings_of_a_molecule_stay_together_in_a_random_split():
    from rdkit import Chem

    frame = molecules()
    respelt = [Chem.MolToSmiles(Chem.MolFromSmiles(text), rootedAtAtom=3) for text in frame["SMILES"]]
    split = prepared(pd.concat([frame, frame.assign(SMILES=respelt)]), target="active", split="random").split
    for rows in split.parts().values():
        assert set(rows[rows < len(frame)]) == set(rows[rows >= len(frame)] - len(frame))


def test_a_given_split_is_kept_in_any_spelling():
    dataset = prepared(
        table().assign(part=["Train", "train ", "VAL", "test"] * 100), target="churn", split_column="part"
    )
    assert dataset.split.valid.tolist() == list(range(2, 400, 4))
    assert dataset.split.test.tolist() == list(range(3, 400, 4))


def test_validation_rows_come_from_train_when_none_are_given():
    split = prepared(table().assign(part=["train", "test"] * 200), target="churn", split_column="part").split
    assert sorted([*split.train, *split.valid]) == list(range(0, 400, 2))
    assert len(split.valid) == pytest.approx(30, abs=1)


def test_categories_are_learnt_from_training_rows_alone():
    frame = table().assign(part=["train", "train", "valid", "test"] * 100)
    changed = frame.assign(plan=frame["plan"].where(frame["part"] == "train", "gold"))
    readers = [prepared(one, target="churn", split_column="part").reader for one in (frame, changed)]
    assert readers[0] == readers[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"part": ["train", "holdout"] * 200}, {"split_column": "part"}, "holds 'holdout'"),
        (
            {"part": np.where(table()["churn"] == "yes", "train", "valid")},
            {"split_column": "part"},
            "no negative row",
        ),
        ({"part": ["train", "valid"] * 200, "g": 1}, {"split_column": "part", "group": "g"}, "another part"),
        ({"churn": ["yes"] * 2 + ["no"] * 398}, {}, "has no positive row of 'churn'; the data has 2"),
        ({}, {"split": "scaffold"}, "needs molecules"),
        ({}, {"group": "churn"}, "one role"),
    ],
)
def test_an_unusable_split_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        prepared(table().assign(**change), target="churn", **options)


def test_a_molecule_on_both_sides_of_a_given_split_draws_a_warning():
    frame = pd.DataFrame({"smiles": ["CCO", "CCN", "CCC", "CCF", "OCC", "CCS"], "active": [0, 1] * 3})
    frame["part"] = np.repeat(["train", "valid", "test"], 2)
    warnings = prepared(frame, target="active", split_column="part").warnings
    assert any("1 held-out row whose example is also in an earlier part" in text for text in warnings)
