import numpy as np
import pandas as pd
import pytest

from aucraft.data.tables import cell_texts, frame_source, infer_reader, leaks
from tests.tables.support import read, stream

TABLES = {
    "mammography": ("class", "1", 11_183, 260, 6, set()),
    "thyroid_sick": ("Class", "sick", 3_772, 231, 6, {"TBG", "TBG measured"}),
    "bank-additional-full": ("y", "yes", 41_188, 4_640, 10, set()),
    "adult_train": ("income", ">50K", 32_561, 7_841, 6, set()),
    "adult_test": ("income", ">50K.", 16_281, 3_846, 6, set()),
    "telco_churn": ("Churn", "Yes", 7_043, 1_869, 4, {"customerID"}),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_real_table_as_it_stands(real_data, name):
    target, positive, count, positives, numbers, unusable = TABLES[name]
    path = real_data / "tables" / f"{name}.csv.gz"
    source = read(path, [target])
    labels = (cell_texts(source.frame[target]) == positive).to_numpy(float)
    assert (len(labels), labels.sum()) == (count, positives)

    rows = np.arange(count)
    reader, left_out, _ = infer_reader(source, source.frame.columns.drop(target), rows)
    features = reader.read(source)
    assert set(left_out) == unusable
    assert not features.errors
    assert leaks(features, labels, rows) == []

    peer = pd.read_csv(path, sep=";" if "bank" in name else ",", na_values=["?"], skipinitialspace=True)
    expected = peer[list(reader.columns)].select_dtypes("number").to_numpy(np.float32)
    assert expected.shape[1] == numbers == features.matrix().shape[1] - len(features.categorical)
    np.testing.assert_array_equal(features.matrix()[:, :numbers], expected)
    assert reader.read(frame_source(peer)).fingerprint() == features.fingerprint()
    chunks = [reader.read(chunk).matrix() for chunk in stream(path, reader.columns, 9_000)]
    np.testing.assert_array_equal(np.concatenate(chunks), features.matrix())


def test_hivs_activity_column_is_a_leak(real_data):
    source = read(real_data / "molecules" / "HIV.csv", ["HIV_active"])
    rows = np.arange(len(source.frame))
    features = infer_reader(source, ["activity"], rows)[0].read(source)
    assert leaks(features, source.frame.HIV_active.astype(float).to_numpy(), rows) == ["activity"]
