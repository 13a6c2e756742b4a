import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aucraft.data.labels import find_targets
from aucraft.data.tables import frame_source
from aucraft.errors import InputError

NAN = np.nan


def source(values):
    return frame_source(pd.DataFrame({"y": values}), name="file.csv")


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        ([1, 1, 0], (), [1, 1, 0]),
        (["1.0", "1", "0.0", ""], (), [1, 1, 0, NAN]),
        (["'1'", "'1'", "'-1'"], (), [1, 1, 0]),
        ([True, True, False], (), [1, 1, 0]),
        ([" Yes", "YES", "no", "?", "NA"], (), [1, 1, 0, NAN, NAN]),
        (["sick", "well", "well"], (), [1, 0, 0]),
        ([1, 1, 2], (), [0, 0, 1]),
        (["None", "None", "severe"], (), [0, 0, 1]),
        (["b", "a"], (), [1, 0]),
        (["a", "b"], (), [0, 1]),
        ([1, 1, 0], ("0.0",), [0, 0, 1]),
        (["a", "b", "c"], ("B",), [0, 1, 0]),
        (["a", "b", "c"], ("a", "c"), [1, 0, 1]),
        (["NA", "EU", "EU"], ("NA",), [1, 0, 0]),
    ],
)
def test_labels_are_read_as_a_person_would(values, positive, expected):
    (target,) = find_targets(source(values), ["y"], positive)
    np.testing.assert_array_equal(target.read(source(values)), expected)


@given(st.lists(st.sampled_from(["hit", " Hit", "HIT ", "miss", "Miss", ""]), max_size=30), st.randoms())
def test_spelling_and_order_do_not_change_the_meaning(values, random):
    values = [*values, "hit", "miss"]
    random.shuffle(values)
    (target,) = find_targets(source(values), ["Y "], ["hit"])
    expected = [{"hit": 1, "miss": 0, "": NAN}[value.strip().lower()] for value in values]
    np.testing.assert_array_equal(target.read(source(values)), expected)


@pytest.mark.parametrize(
    ("values", "positive", "message"),
    [
        (["a", "b", "c"], (), "3 values.*--positive"),
        (["a", "a", ""], (), "only one class, 'a'"),
        (["", ""], (), "no labels"),
        (["sick", "well"], ("sik",), "Did you mean 'sick'"),
        (["a", "b"], ("a", "b"), "no negative rows"),
    ],
)
def test_an_unusable_target_is_refused(values, positive, message):
    with pytest.raises(InputError, match=message):
        find_targets(source(values), ["y"], positive)


def test_a_closing_full_stop_is_matched_with_a_note_and_a_new_label_is_refused():
    (target,) = find_targets(source([">50K", "<=50K", "<=50K"]), ["y"], ())
    later = source([" >50K.", " <=50K."])
    assert target.read(later).tolist() == [1, 0]
    assert "'>50K.' is read as '>50K'" in later.notes[0]
    with pytest.raises(InputError, match=r"'>60K', a label that the model has not met"):
        target.read(source(["<=50K", ">60K"]))
