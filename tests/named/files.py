"""Small files in the official layouts, and a count of what is read from them."""

from aucraft.data.labels import find_targets
from tests.images.pictures import noise


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def cifar_records(labels, coarse=b""):
    """Every record holds the picture `noise(0, (32, 32, 3))`."""
    planes = b"".join(noise(0, (32, 32, 3))[..., channel].tobytes() for channel in range(3))
    return b"".join(coarse + bytes([label]) + planes for label in labels)


def cifar10_files(per_batch=200):
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    records = cifar_records(row % 10 for row in range(per_batch))
    return {f"cifar-10-batches-bin/{name}.bin": records for name in names}


def census(source, target=None):
    """(labelled rows, positives) in train, valid and test, as `fit` reads the labels."""
    (found,) = find_targets(source, [target or source.defaults["target"][0]], source.defaults["positive"])
    labels, split = found.read(source), source.frame[source.defaults["split_column"]].to_numpy()
    parts = (labels[split == part] for part in ("train", "valid", "test"))
    return [(int((part >= 0).sum()), int((part == 1).sum())) for part in parts]
