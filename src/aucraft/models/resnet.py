"""Residual networks (He et al. 2016). Layers are named as in timm, so that its weights load."""

from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional as F

from aucraft.models.image_network import BatchNorm, ImageNetwork, convolution


class PaddedShortcut(nn.Module):
    """A shortcut without parameters: every second pixel, with channels of zeros on both sides."""

    def __init__(self, extra_channels: int) -> None:
        super().__init__()
        self.each_side = extra_channels // 2

    def forward(self, maps: Tensor) -> Tensor:
        return F.pad(maps[:, :, ::2, ::2], (0, 0, 0, 0, self.each_side, self.each_side))


class Block(nn.Module):
    """Two 3 x 3 convolutions and a shortcut. A block that widens also halves the picture."""

    def __init__(self, inputs: int, outputs: int, *, project: bool) -> None:
        super().__init__()
        self.conv1 = convolution(inputs, outputs, 3, stride=1 if inputs == outputs else 2)
        self.bn1 = BatchNorm(outputs)
        self.conv2 = convolution(outputs, outputs, 3)
        self.bn2 = BatchNorm(outputs)
        self.downsample: nn.Module
        if inputs == outputs:
            self.downsample = nn.Identity()
        elif project:
            self.downsample = nn.Sequential(convolution(inputs, outputs, 1, stride=2), BatchNorm(outputs))
        else:
            self.downsample = PaddedShortcut(outputs - inputs)

    def forward(self, maps: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_()))
        return change.add_(self.downsample(maps)).relu_()


def _stage(inputs: int, outputs: int, blocks: int, *, project: bool) -> nn.Sequential:
    return nn.Sequential(
        *(Block(outputs if at else inputs, outputs, project=project) for at in range(blocks))
    )


class ResNet20(ImageNetwork):
    """The narrow network for small images, which keeps their full resolution through the first stage."""

    architecture = "resnet20"
    width = 64

    def add_layers(self) -> None:
        self.conv1 = convolution(3, 16, 3)
        self.bn1 = BatchNorm(16)
        self.layer1 = _stage(16, 16, 3, project=False)
        self.layer2 = _stage(16, 32, 3, project=False)
        self.layer3 = _stage(32, 64, 3, project=False)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_normal_(layer.weight)

    def feature_maps(self, images: Tensor) -> Tensor:
        return self.layer3(self.layer2(self.layer1(self.bn1(self.conv1(images)).relu_())))


class ResNet18(ImageNetwork):
    """The ImageNet form, whose stem shrinks the picture to a quarter of its side."""

    architecture = "resnet18"
    width = 512
    blocks: ClassVar[tuple[int, int, int, int]] = (2, 2, 2, 2)

    def add_layers(self) -> None:
        self.conv1 = convolution(3, 64, 7, stride=2)
        self.bn1 = BatchNorm(64)
        self.layer1 = _stage(64, 64, self.blocks[0], project=True)
        self.layer2 = _stage(64, 128, self.blocks[1], project=True)
        self.layer3 = _stage(128, 256, self.blocks[2], project=True)
        self.layer4 = _stage(256, 512, self.blocks[3], project=True)

    def feature_maps(self, images: Tensor) -> Tensor:
        maps = F.max_pool2d(self.bn1(self.conv1(images)).relu_(), 3, stride=2, padding=1)
        return self.layer4(self.layer3(self.layer2(self.layer1(maps))))


class ResNet34(ResNet18):
    architecture = "resnet34"
    blocks = (3, 4, 6, 3)
