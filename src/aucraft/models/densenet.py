"""DenseNet-121 (Huang et al. 2017). Layers are named as in timm, so that its weights load."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aucraft.models.image_network import BatchNorm, ImageNetwork, convolution

_GROWTH = 32
_BOTTLENECK = 4 * _GROWTH
_LAYERS = (6, 12, 24, 16)


class DenseLayer(nn.Module):
    """Appends a few new channels, computed from all the earlier ones."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm1 = BatchNorm(channels)
        self.conv1 = convolution(channels, _BOTTLENECK, 1)
        self.norm2 = BatchNorm(_BOTTLENECK)
        self.conv2 = convolution(_BOTTLENECK, _GROWTH, 3)

    def forward(self, maps: Tensor) -> Tensor:
        narrow = self.conv1(self.norm1(maps).relu_())
        return torch.cat([maps, self.conv2(self.norm2(narrow).relu_())], dim=1)


class Transition(nn.Module):
    """Halves the channels, and the picture unless it is down to one pixel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = BatchNorm(channels)
        self.conv = convolution(channels, channels // 2, 1)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.norm(maps).relu_()
        # Averaging commutes with a 1 x 1 convolution, which then has a quarter of the pixels to do.
        return self.conv(F.avg_pool2d(maps, 2) if min(maps.shape[2:]) > 1 else maps)


class DenseNet121(ImageNetwork):
    architecture = "densenet121"
    width = 1024

    def add_layers(self) -> None:
        channels = 2 * _GROWTH
        self.features = nn.Sequential()
        add = self.features.add_module
        add("conv0", convolution(3, channels, 7, stride=2))
        add("norm0", BatchNorm(channels))
        add("relu0", nn.ReLU(inplace=True))
        add("pool0", nn.MaxPool2d(3, stride=2, padding=1))
        for number, layers in enumerate(_LAYERS, start=1):
            block = nn.Sequential()
            for layer in range(1, layers + 1):
                block.add_module(f"denselayer{layer}", DenseLayer(channels))
                channels += _GROWTH
            add(f"denseblock{number}", block)
            if number < len(_LAYERS):
                add(f"transition{number}", Transition(channels))
                channels //= 2
        add("norm5", BatchNorm(channels))
        for module in self.features.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)  # by fan-in, which grows from layer to layer

    def feature_maps(self, images: Tensor) -> Tensor:
        return self.features(images).relu_()
