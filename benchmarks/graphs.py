"""Graph networks beside the same layers in PyTorch Geometric, and the cost of featurising, on Tox21.

Run it from a checkout, with AUCRAFT_DATA set: python benchmarks/graphs.py
"""

import gc
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import loky
import pandas as pd
import torch
from rdkit import rdBase
from torch.nn import functional as F
from torch_geometric.data import Batch

from aucraft import models
from aucraft.data.molecules import MoleculeFeatures

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.molecules import oracle  # the PyG networks whose scores and gradients the tests match

BATCH, BATCHES = 64, 8
PHASES = ("batching", "forward", "backward", "Adam")
CASES = [  # model, width, steps timed, target
    ("gine", 32, 40, "1.5x"),
    ("gine", 128, 24, "1.5x"),
    ("mpnn", 32, 16, "12x"),
    ("mpnn", 128, 8, "35x"),
    ("ml-mpnn", 32, 24, "none"),
    ("ml-mpnn", 128, 8, "none"),
]


def table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def trainer(network, make_batch):
    """A function that takes one training step, and returns the CPU milliseconds of each phase."""
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-4, fused=True)
    labels = (torch.arange(BATCH) % 2).float()[:, None]

    def step(rows):
        marks = [time.process_time()]
        batch = make_batch(rows)
        marks.append(time.process_time())
        loss = F.binary_cross_entropy_with_logits(network(batch), labels)
        marks.append(time.process_time())
        loss.backward()
        marks.append(time.process_time())
        optimiser.step()
        optimiser.zero_grad()
        marks.append(time.process_time())
        return [1000 * (marks[phase + 1] - marks[phase]) for phase in range(len(PHASES))]

    return step


def time_steps(features, smiles, model, width, steps):
    """The median milliseconds of each phase, ours and PyG's, taking turns on the same batches."""
    inputs, rows = features.inputs(model), torch.arange(len(smiles))
    ours = models.build(inputs.network, outputs=1, width=width, dropout=0.0, **inputs.sizes)
    ours.prepare(inputs, rows)
    graphs = [oracle.graph(text, tree=model == "ml-mpnn") for text in smiles]
    if model == "ml-mpnn":
        for graph, scaled in zip(graphs, ours.scale(inputs.batch(rows).descriptors), strict=True):
            graph.descriptors = scaled[None]
    sides = {
        "aucraft": trainer(ours, inputs.batch),
        "PyG": trainer(
            oracle.NETWORKS[model](ours),
            lambda rows: Batch.from_data_list([graphs[row] for row in rows.tolist()]),
        ),
    }
    batches, times = rows.split(BATCH), defaultdict(list)
    for step in sides.values():
        step(batches[0])
    gc.collect()
    for turn in range(0, steps, 4):  # four steps running, so that each side has the CPU's caches to itself
        for name, step in sides.items():
            times[name] += [step(batches[(turn + k) % BATCHES]) for k in range(4)]
    return [[statistics.median(phase) for phase in zip(*times[name], strict=True)] for name in sides]


def training(smiles):
    features = MoleculeFeatures(smiles, cache=False)
    rows = []
    for model, width, steps, target in CASES:
        ours, theirs = time_steps(features, smiles, model, width, steps)
        figures = [f"{ms:.2f}" for ms in (*ours, sum(ours), sum(theirs))]
        rows.append([model, str(width), *figures, f"{sum(theirs) / sum(ours):.1f}x", target])
    print(f"A training step on {BATCH} Tox21 molecules, one thread, in CPU milliseconds\n")
    table(["model", "width", *PHASES, "aucraft", "PyG", "speed-up", "target"], rows)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def featurising(smiles):
    """Returns the SMILES that RDKit accepts."""
    cold, cached = {}, {}
    for times in (cold, cached):
        start = time.perf_counter()
        features = MoleculeFeatures(smiles)
        times["check and canonicalise"] = time.perf_counter() - start
        times["scaffolds"] = seconds(features.scaffolds)
        times["graphs (gine, mpnn)"] = seconds(features.inputs, "gine")
        times["junction trees and descriptors (ml-mpnn)"] = seconds(features.inputs, "ml-mpnn")
        times["fingerprints (mlp)"] = seconds(features.inputs, "mlp")
    rows = [[name, f"{cold[name]:.2f}", f"{cached[name]:.2f}", "none"] for name in cold]
    # HIV has five times the molecules, and a second fit on it is to start training within 10 s.
    rows.append(["all", f"{sum(cold.values()):.2f}", f"{sum(cached.values()):.2f}", "cached under 1"])
    print(f"Featurising Tox21's {len(smiles):,} molecules on {loky.cpu_count()} cores, in seconds\n")
    table(["step", "cold", "cached", "target"], rows)
    return [text for row, text in enumerate(smiles) if row not in features.errors]


def refusals():
    oversized = {
        "10,000,000 characters": "C" * 10**7,
        "10,000 atoms": "C" * 10**4,
        "300 rings": "C1CC1" * 300,
    }
    rows = []
    for name, text in oversized.items():
        start = time.perf_counter()
        assert "the limit is" in MoleculeFeatures([text], cache=False).errors[0]
        rows.append([name, f"{1000 * (time.perf_counter() - start):.1f}", "under 1,000"])
    table(["oversized molecule", "refused in (ms)", "target"], rows)


def main():
    if not os.environ.get("AUCRAFT_DATA"):
        sys.exit("Set AUCRAFT_DATA to the folder that holds molecules/tox21.csv.gz.")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rdBase.DisableLog("rdApp.warning")
    smiles = pd.read_csv(Path(os.environ["AUCRAFT_DATA"], "molecules", "tox21.csv.gz"))["smiles"].tolist()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AUCRAFT_CACHE"] = folder
        valid = featurising(smiles)
    refusals()
    training([valid[row] for row in torch.randperm(len(valid))[: BATCH * BATCHES].tolist()])


if __name__ == "__main__":
    main()
