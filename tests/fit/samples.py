"""Small data with a known signal, and a way to run commands in this process."""

import contextlib
import io
import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from aucraft.cli import main

QUICK = ("--model", "mlp", "--width", "16", "--epochs", "6")


def table(rows=400, seed=0):
    """Churn is "yes" for about a sixth of the rows: those with a high balance on the red plan."""
    random = np.random.default_rng(seed)
    balance, plan = random.normal(size=rows), random.choice(["red", "green", "blue"], rows)
    risk = 2 * balance + 2 * (plan == "red") + random.normal(size=rows) * 0.7
    age = np.where(random.random(rows) < 0.1, np.nan, random.integers(18, 80, rows))
    return pd.DataFrame(
        {
            "id": [f"{row:05d}" for row in range(rows)],
            "balance": balance.round(4),
            "age": age,
            "plan": plan,
            "churn": np.where(risk > 2.9, "yes", "no"),
        }
    )


def molecules():
    """Active means that the molecule has a nitro group."""
    rings = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "C1CCOC1", "c1ccsc1", "C1CC1"]
    tails = ["C", "O", "N", "Cl", "CC", "OC", "[N+](=O)[O-]"]
    rows = [
        (f"{first}{link}C({second}){tail}", int("+" in tail))
        for first, second, link, tail in itertools.product(rings[:3], rings, ["", "C"], tails)
    ]
    return pd.DataFrame(rows, columns=["SMILES", "active"])


def image_folders(root, count=60):
    """Pictures in `spot` have a bright middle."""
    random = np.random.default_rng(0)
    for number in range(count):
        pixels = random.integers(0, 90, (12, 12, 3), dtype=np.uint8)
        label = "spot" if number % 3 == 0 else "clear"
        pixels[3:9, 3:9] += np.uint8(150 * (label == "spot"))
        (root / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / label / f"{number}.png")
    return root


@dataclass
class Ran:
    status: int
    out: str
    err: str


def run(*arguments, status=0):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        ran = Ran(main([str(argument) for argument in arguments]), out.getvalue(), err.getvalue())
    assert ran.status == status, ran.err
    return ran


def refused(*arguments):
    """The message of a command that must exit with 2 and print no result."""
    ran = run(*arguments, status=2)
    assert ran.out == ""
    return ran.err[ran.err.rindex("aucraft: ") :]
