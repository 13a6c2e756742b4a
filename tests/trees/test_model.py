import copy
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load, save, save_file

from aucraft.errors import InputError
from aucraft.trees import Trees, fit_boosted, fit_forest
from aucraft.trees.packing import floor32
from tests.trees.samples import table, unseen


@pytest.fixture(scope="module")
def boosted():
    return fit_boosted(*table(), rounds=12, categorical=[5], min_data_per_group=3, cat_smooth=1)


@pytest.fixture(scope="module")
def forest():
    return fit_forest(*table(), trees=20)


def test_storage_round_trip(boosted, forest):
    for trees in (boosted, forest):
        again = Trees.from_arrays(load(save(trees.to_arrays())), features=6)
        np.testing.assert_array_equal(again.predict(unseen()), trees.predict(unseen()))
        np.testing.assert_array_equal(copy.deepcopy(trees).predict(unseen()), trees.predict(unseen()))
    arrays = forest.to_arrays()
    assert sum(array.nbytes for array in arrays.values()) < 9 * len(arrays["feature"])


def test_a_score_does_not_depend_on_the_other_rows(boosted, forest):
    matrix = np.tile(unseen(), (6, 1))  # several blocks
    for trees in (boosted, forest):
        alone = [trees.predict(row[None])[0] for row in matrix[:100]]
        np.testing.assert_array_equal(trees.predict(matrix).reshape(6, -1)[:, :100], np.tile(alone, (6, 1)))
        assert trees.predict(matrix[:0]).shape == (0,)


def test_memory_does_not_grow_with_rows_times_trees(forest):
    matrix = np.tile(unseen(), (100, 1))
    tracemalloc.start()
    forest.predict(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(matrix) * len(forest) / 2


def test_more_columns_than_int16_can_number():
    matrix = np.zeros((8, 2**15 + 1), np.float32)
    matrix[:4, -1] = 1
    trees = fit_forest(matrix, matrix[:, -1], trees=1, bootstrap=False, max_features=None)
    np.testing.assert_array_equal(trees.predict(matrix), matrix[:, -1])


@given(st.floats(-1e38, 1e38))
def test_float32_thresholds_part_float32_values_as_before(threshold):
    floor = floor32(np.array([threshold]))[0]
    assert float(floor) <= threshold < float(np.nextafter(floor, np.float32(np.inf)))


def test_the_width_is_checked(forest):
    with pytest.raises(InputError, match="read 6 columns"):
        forest.predict(np.zeros((2, 5), np.float32))
    with pytest.raises(InputError, match="read 6 columns"):
        Trees.from_arrays(forest.to_arrays(), features=7)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("feature", lambda array: np.sort(array), "after its children"),
        ("feature", lambda array: np.where(array == 0, 6, array), "does not exist"),
        ("feature", lambda array: array.astype(np.float32), "not a list of"),
        ("value", lambda array: array[:-1], "lengths"),
        ("value", lambda array: array * np.nan, "not finite"),
        ("threshold", lambda array: np.full_like(array, -np.inf), "not finite"),
        ("header", lambda array: array + np.array([1, 0, 0, 0]), "format 1"),
        ("category_size", lambda array: array + 1, "wrong lengths"),
        ("category_split", lambda array: array + 10**6, "no split"),
        ("surplus", lambda _: np.zeros(1), "unknown"),
    ],
)
def test_damage_is_named(boosted, name, damage, message):
    arrays = boosted.to_arrays()
    arrays[name] = damage(arrays.get(name))
    with pytest.raises(InputError, match=message):
        Trees.from_arrays(arrays, features=6)


@settings(max_examples=300)
@given(seed=st.integers(0, 2**32))
def test_any_damage_is_refused_or_gives_finite_scores(boosted, seed):
    rng, arrays = np.random.default_rng(seed), boosted.to_arrays()
    array = arrays[rng.choice(list(arrays))]
    if rng.random() < 0.3:
        rng.shuffle(array[rng.integers(len(array)) :])
    else:
        array.view(np.uint8)[rng.integers(array.nbytes)] = rng.integers(256)
    try:
        trees = Trees.from_arrays(arrays, features=6)
    except InputError:
        return
    assert np.isfinite(trees.predict(unseen()[:40])).all()


def test_prediction_needs_numpy_alone(boosted, tmp_path):
    save_file(boosted.to_arrays(), tmp_path / "trees")
    code = (
        "import sys, numpy, safetensors.numpy as files; from aucraft.trees import Trees\n"
        "print(Trees.from_arrays(files.load_file(sys.argv[1]), 6).predict(numpy.ones((1, 6)))[0])\n"
        "assert not {'torch', 'lightgbm', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "trees"])
    assert float(printed) == boosted.predict(np.ones((1, 6)))[0]
