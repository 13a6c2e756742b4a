"""What loading costs beside a ResNet-20 step, and how soon an oversized image is refused.

Uses CIFAR-10 under AUCRAFT_DATA where it is there, and otherwise noise of the same size.
"""

import io
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from aucraft.data.images import MAX_PIXELS, ImageReader
from aucraft.data.named import NAMED, open_named
from aucraft.data.source import Source
from aucraft.models import build
from aucraft.models.augmentation import augment

ROWS, BATCH, STEPS = 10_000, 64, 15
READER = ImageReader(column="image", size=32)


def png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def thumbnails() -> Source:
    if NAMED["cifar10"].supplied():
        cells = list(open_named("cifar10").frame["image"][:ROWS])
        return Source(
            "CIFAR-10", pd.DataFrame({"image": [c if isinstance(c, bytes) else png(c) for c in cells]})
        )
    noise = np.random.default_rng(0).integers(0, 256, (ROWS, 32, 32, 3), np.uint8)
    return Source("noise", pd.DataFrame({"image": [png(image) for image in noise]}))


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def pillow_loop(cells) -> list[np.ndarray]:
    return [np.asarray(Image.open(io.BytesIO(cell)).convert("RGB")) for cell in cells]


def training(inputs) -> list[float]:
    """Median seconds to load a batch, to augment it, and for a whole step on it."""
    network = build("resnet20", **inputs.sizes)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def step(batch):
        optimizer.zero_grad()
        network(batch).square().mean().backward()
        optimizer.step()

    seconds = []
    for _ in range(STEPS):
        loading, batch = timed(inputs.batch, torch.randint(ROWS, (BATCH,)))
        seconds.append(
            (loading, timed(augment, batch.float(), move=True, flips=True)[0], timed(step, batch)[0])
        )
    return [statistics.median(column) for column in zip(*seconds, strict=True)]


def refusal(folder: Path, side: int) -> tuple[float, float]:
    """Seconds to refuse a PNG of this side, and for Pillow to decode it."""
    Image.new("L", (side, side)).save(folder / "huge.png", compress_level=1)
    seconds, features = timed(READER.read, Source("huge", pd.DataFrame({"image": ["huge.png"]}), folder))
    assert f"{MAX_PIXELS:,} pixels" in features.errors[0]
    Image.MAX_IMAGE_PIXELS = None
    with Image.open(folder / "huge.png") as image:
        return seconds, timed(image.load)[0]


def main() -> None:
    source = thumbnails()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["AUCRAFT_CACHE"] = folder
        plain, _ = timed(pillow_loop, source.frame["image"])
        cold, _ = timed(READER.read, source)
        warm, features = timed(READER.read, source)
        loading, augmenting, step = training(features.inputs("resnet20"))
        refusing, decoding = refusal(Path(folder), 12_000)

    print(f"{ROWS:,} PNG images of 32 x 32 ({source.name}); torch threads: {torch.get_num_threads()}\n")
    print("| measure | time | ratio | target |\n|---|---|---|---|")
    for name, seconds, ratio, target in [
        (f"ResNet-20 step on {BATCH} images", step, "", ""),
        ("loading its batch", loading, f"{loading / step:.2%} of the step", "under 10%"),
        ("augmenting it", augmenting, f"{augmenting / step:.1%} of the step", ""),
        ("first read: hash, decode, write the cache", cold, f"{cold / plain:.2f} of a plain Pillow loop", ""),
        ("later read: hash, verify the cache", warm, f"{warm / plain:.2f} of a plain Pillow loop", ""),
        ("refusing 144 million pixels", refusing, f"{refusing / decoding:.1%} of decoding them", "under 1 s"),
    ]:  # fmt: skip
        print(f"| {name} | {1000 * seconds:,.2f} ms | {ratio} | {target} |")


if __name__ == "__main__":
    main()
