"""Random crops, flips and small turns, drawn per image and applied to the whole batch in one pass."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

SHIFT = 1 / 8  # of the side: the usual "pad by 4 and crop" at 32 pixels
TURN = math.radians(15)
ZOOM = 0.1


def augment(images: Tensor, *, move: bool, flips: bool) -> Tensor:
    """Augment (rows, channels, height, width) floats. What moves in from outside the picture is 0."""
    rows, _, height, width = images.shape
    # Drawn on the CPU, so that one generator's state resumes a run on any device.
    mirror, warp, turn, zoom, across, down = 2 * torch.rand(6, rows) - 1
    mirrored = (mirror < 0) & flips
    if not move:
        return torch.where(mirrored.to(images.device).view(-1, 1, 1, 1), images.flip(3), images)

    # Interpolation blurs, and the images scored later are sharp. So half of the rows are neither turned
    # nor zoomed, and shifts are whole pixels.
    warped = warp < 0
    angle, scale = turn * TURN * warped, 1 + zoom * ZOOM * warped
    cos, sin, side = scale * angle.cos(), scale * angle.sin(), 1 - 2 * mirrored.float()
    first = [cos * side, -sin * height / width, _whole_pixels(across, width)]
    second = [sin * side * width / height, cos, _whole_pixels(down, height)]
    matrices = torch.stack(first + second, dim=1).view(rows, 2, 3).to(images)
    grid = F.affine_grid(matrices, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, align_corners=False)


def _whole_pixels(draws: Tensor, side: int) -> Tensor:
    """Draws from (-1, 1) as equally likely whole-pixel shifts, in units of half the side."""
    reach = int(SHIFT * side)
    return (draws * (reach + 0.5)).round().clamp(-reach, reach) * 2 / side
