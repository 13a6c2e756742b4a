"""What the image networks share: scaling, augmentation, resizing, pooling and the head."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aucraft.batches import Inputs
from aucraft.models.augmentation import augment
from aucraft.models.base import Network

_SCALING_ROWS = 2048


class BatchNorm(nn.BatchNorm2d):
    """Falls back on the running statistics when one row has shrunk to one pixel, which has no variance."""

    def forward(self, maps: Tensor) -> Tensor:
        if self.training and maps.numel() == self.num_features:
            assert self.running_mean is not None and self.running_var is not None
            mean, variance = self.running_mean.clone(), self.running_var.clone()
            return F.batch_norm(maps, mean, variance, self.weight, self.bias, eps=self.eps)
        return super().forward(maps)


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


class ImageNetwork(Network):
    """Reads (rows, 3, height, width) uint8.

    `image_size` is the side of the stored images, and `input_size` the side that the layers see, if
    another: pretrained weights expect far more than 28 pixels.
    """

    architecture: ClassVar[str]
    width: ClassVar[int]
    """The number of pooled features."""
    mean: Tensor
    std: Tensor

    def __init__(
        self,
        *,
        outputs: int = 1,
        augment: bool = True,
        flips: bool = True,
        image_size: int | None = None,
        input_size: int | None = None,
    ) -> None:
        super().__init__()
        if input_size is not None and not 8 <= input_size <= 2048:
            raise ValueError(f"input_size must be from 8 to 2048, not {input_size}.")
        self.augment, self.flips = augment, flips
        self.input_size = None if input_size == image_size else input_size
        self.pretrained = False
        self.register_buffer("mean", torch.full((3,), 0.5))
        self.register_buffer("std", torch.full((3,), 0.25))
        self.head = nn.Linear(self.width, outputs)
        self.add_layers()

    def add_layers(self) -> None:
        raise NotImplementedError

    def feature_maps(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def prepare(self, inputs: Inputs, rows: Tensor) -> None:
        if self.pretrained or not len(rows):
            return  # pretrained weights bring their own scaling
        rows = rows[:: -(-len(rows) // _SCALING_ROWS)]
        counts = torch.zeros(3, 256, dtype=torch.float64)
        for some in rows.split(64):
            images = inputs.batch(some)
            assert isinstance(images, Tensor)
            for channel in range(3):
                counts[channel] += images[:, channel].flatten().bincount(minlength=256)
        shares = counts / counts.sum(1, keepdim=True)
        levels = torch.arange(256, dtype=torch.float64) / 255
        mean = shares @ levels
        self.mean.copy_(mean)
        self.std.copy_((shares * (levels - mean[:, None]) ** 2).sum(1).sqrt().clamp(min=1 / 255))

    def embed(self, batch: Tensor) -> Tensor:
        """The pooled features that the head reads, (rows, width)."""
        # In half precision a sampling grid would miss the pixels' centres.
        with torch.autocast(batch.device.type, enabled=False):
            images = (batch.to(self.mean.dtype) / 255 - self.mean.view(3, 1, 1)) / self.std.view(3, 1, 1)
            if self.training and (self.augment or self.flips):
                images = augment(images, move=self.augment, flips=self.flips)
            # Convolutions follow their input's layout. The weights keep the plain one, which safetensors
            # and the fused optimisers' saved state need.
            images = images.contiguous(memory_format=torch.channels_last)
            if self.input_size:
                shrinks = self.input_size < images.shape[-1]
                images = F.interpolate(images, self.input_size, mode="bilinear", antialias=shrinks)
        return self.feature_maps(images).mean((2, 3), dtype=self.mean.dtype)

    def forward(self, batch: Tensor) -> Tensor:
        features = self.embed(batch)
        with torch.autocast(batch.device.type, enabled=False):  # scores in half precision would tie
            return self.head(features)
