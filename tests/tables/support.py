import numpy as np
import pandas as pd

from aucraft.config import ReadOptions
from aucraft.data.tables import frame_source, infer_reader, read_table, stream_table


def saved(folder, content, name="t.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, expect=("y",), **options):
    return read_table(path, ReadOptions(**options), expect=expect)


def stream(path, expect=("y",), chunk_rows=3, **options):
    return list(stream_table(path, ReadOptions(**options), expect=expect, chunk_rows=chunk_rows))


def cells(source):
    return source.frame.astype(object).to_numpy().tolist()


def infer(source, **keywords):
    columns = [name for name in source.frame.columns if name.lower() != "y"]
    return infer_reader(source, columns, np.arange(len(source.frame)), **keywords)


def features(source):
    return infer(source)[0].read(source)


def column_source(values, name="x"):
    """One column beside another that is always usable."""
    return frame_source(pd.DataFrame({name: values, "other": np.arange(len(values)) % 3 / 2}))


def customers(rows=60):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": generator.normal(0, 3000, rows).round(2),
            "visits": generator.poisson(3, rows),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.integers(0, 400, rows), "D"),
            "city": generator.choice(["Zürich", "Paris, FR", "Besançon", "New York"], rows),
            "member": generator.random(rows) < 0.5,
            "y": generator.integers(0, 2, rows),
        }
    )
    frame.loc[[3, 17], "amount"] = np.nan
    frame.loc[5, ["joined", "city"]] = None
    return frame
