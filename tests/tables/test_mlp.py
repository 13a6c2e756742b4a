import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load, save
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits

from aucraft import models
from aucraft.batches import TableBatch
from aucraft.data.tables import cell_texts, frame_source, infer_reader
from aucraft.errors import InputError
from tests.tables.support import customers, features, infer, read


def prepared(inputs, rows, **arguments):
    torch.manual_seed(0)
    network = models.build(inputs.network, **{"outputs": 1, "width": 32} | arguments, **inputs.sizes)
    network.prepare(inputs, rows)
    return network.eval()


def held_out_auroc(inputs, labels, steps, **arguments):
    labels = torch.tensor(labels, dtype=torch.float32)
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    held, train = order.tensor_split([len(labels) // 4])
    network = prepared(inputs, train, **arguments).train()
    optimizer = torch.optim.AdamW(network.parameters(), 5e-3)
    for _ in range(steps):
        rows = train[torch.randint(len(train), (128,))]
        scores = network.heads(inputs.batch(rows))[:, 0]
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(scores, labels[rows, None].expand_as(scores)).backward()
        optimizer.step()
    return roc_auc_score(labels[held], network.eval()(inputs.batch(held))[:, 0].detach())


@pytest.mark.parametrize("columns", [["amount", "city"], ["amount"], ["city"]])
@pytest.mark.parametrize(("members", "depth"), [(1, 1), (8, 3)])
def test_shapes_gradients_and_storage(columns, members, depth):
    inputs = features(frame_source(customers()[columns])).inputs("mlp")
    rows = torch.arange(60)
    arguments = {"outputs": 3, "width": 16, "dropout": 0.2, "members": members, "depth": depth}
    network, batch = prepared(inputs, rows, **arguments), inputs.batch(rows)
    heads = network.heads(batch)
    assert heads.shape == (60, 3, members)
    torch.testing.assert_close(network(batch), heads.mean(-1))
    torch.testing.assert_close(network(inputs.batch(rows[7:8])), network(batch)[7:8])
    assert network(inputs.batch(rows[:0])).shape == (0, 3)

    copy = models.build("table-mlp", **json.loads(json.dumps(arguments | inputs.sizes))).eval()
    copy.load_state_dict(load(save(network.state_dict())))
    assert torch.equal(copy(batch), network(batch))
    copy.reset_head()
    assert not torch.equal(copy(batch), network(batch))

    with torch.autocast("cpu", torch.bfloat16):
        network.train()(batch).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_scaling_comes_from_the_given_rows_and_ignores_units():
    values = np.random.default_rng(0).lognormal(size=(200, 1))
    changed = np.concatenate([values[:100] * 1024, values[100:] * -1e9])
    rows = torch.arange(100)
    scores = []
    for table in (values, changed):
        inputs = features(frame_source(table)).inputs("mlp")
        scores.append(prepared(inputs, rows)(inputs.batch(rows)))
    torch.testing.assert_close(*scores)
    assert scores[0].std() > 0


def test_extreme_constant_and_empty_columns_give_finite_scores():
    frame = pd.DataFrame({"a": [np.inf, -np.inf, 0, 1], "b": [0, 1e-44, 1e-45, 0], "c": 1.0, "d": np.nan})
    source = frame_source(frame)
    inputs = infer(source, keep_all=True)[0].read(source).inputs("mlp")
    network = prepared(inputs, torch.arange(4))
    numbers = torch.tensor([[torch.inf] * 4, [-1e37] * 4, [torch.nan] * 4, [0] * 4])
    assert network(TableBatch(numbers, torch.zeros(4, 0, dtype=torch.int64))).abs().max() < 10
    assert all(value.isfinite().all() for value in network.state_dict().values())


def test_a_category_that_training_never_met_is_unknown():
    inputs = features(frame_source(pd.DataFrame({"x": ["a", "b", "c", None]}))).inputs("mlp")
    scores = prepared(inputs, torch.arange(2))(inputs.batch(torch.arange(4)))[:, 0].tolist()
    assert scores[2] == pytest.approx(scores[3])
    assert scores[0] != pytest.approx(scores[3])


@pytest.mark.parametrize("members", [1, 8])
def test_it_learns_through_ties_outliers_and_gaps(members):
    generator = np.random.default_rng(0)
    gain = np.where(generator.random(2000) < 0.8, 0, generator.lognormal(0, 6, 2000))
    level = np.where(generator.random(2000) < 0.1, np.nan, generator.normal(size=2000))
    kind = generator.choice(["a", "b"], 2000)
    labels = ((gain > 1) & (gain < 1000)) | (np.isnan(level) & (kind == "a"))
    frame = pd.DataFrame({"gain": gain, "level": level, "kind": kind, "noise": generator.normal(size=2000)})
    assert held_out_auroc(features(frame_source(frame)).inputs("mlp"), labels, 200, members=members) > 0.97


def test_it_learns_thyroid(real_data):
    source = read(real_data / "tables" / "thyroid_sick.csv.gz", ["Class"])
    reader = infer_reader(source, source.frame.columns[:-1], np.arange(len(source.frame)))[0]
    labels = (cell_texts(source.frame.Class) == "sick").to_numpy(float)
    auroc = held_out_auroc(reader.read(source).inputs("mlp"), labels, 300, width=128)
    assert auroc > 0.97


def test_other_networks_are_refused():
    with pytest.raises(InputError, match="--model gine cannot read a table"):
        features(frame_source(customers())).inputs("gine")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_equals_cpu():
    inputs, rows = features(frame_source(customers())).inputs("mlp"), torch.arange(60)
    network, batch = prepared(inputs, rows), inputs.batch(rows)
    expected = network(batch)
    network.cuda().prepare(inputs, rows)
    torch.testing.assert_close(network(batch.to(torch.device("cuda"))).cpu(), expected, atol=1e-4, rtol=1e-4)
