"""The networks as plain functions of their weights, transcribed from the papers."""

import torch
from torch.nn import functional as F


def _norm(weights, name, x):
    mean, variance, gain, bias = (
        weights[f"{name}.{part}"].view(-1, 1, 1) for part in ("running_mean", "running_var", "weight", "bias")
    )
    return (x - mean) / (variance + 1e-5).sqrt() * gain + bias


def _conv(weights, name, x, stride=1):
    kernel = weights[f"{name}.weight"]
    return F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)


def resnet20(weights, x):
    x = _norm(weights, "bn1", _conv(weights, "conv1", x)).relu()
    for stage in (1, 2, 3):
        for block in range(3):
            name, halves = f"layer{stage}.{block}", stage > 1 and block == 0
            y = _norm(weights, f"{name}.bn1", _conv(weights, f"{name}.conv1", x, 1 + halves)).relu()
            y = _norm(weights, f"{name}.bn2", _conv(weights, f"{name}.conv2", y))
            if halves:
                zeros = torch.zeros_like(y[:, : y.shape[1] // 4])
                x = torch.cat([zeros, F.avg_pool2d(x, 1, stride=2), zeros], 1)
            x = (x + y).relu()
    return x.mean((2, 3))


def densenet121(weights, x):
    def unit(prefix, number, x):
        return _conv(weights, f"{prefix}.conv{number}", _norm(weights, f"{prefix}.norm{number}", x).relu())

    x = _norm(weights, "features.norm0", _conv(weights, "features.conv0", x, 2)).relu()
    x = F.max_pool2d(x, 3, 2, 1)
    for block, layers in enumerate((6, 12, 24, 16), 1):
        for layer in range(1, layers + 1):
            name = f"features.denseblock{block}.denselayer{layer}"
            x = torch.cat([x, unit(name, 2, unit(name, 1, x))], 1)
        if block < 4:
            x = F.avg_pool2d(unit(f"features.transition{block}", "", x), 2)
    return _norm(weights, "features.norm5", x).relu().mean((2, 3))


def transformers_resnet(weights, x, depths):
    """Hugging Face's implementation, with the weights renamed from timm's layout."""
    from transformers import ResNetConfig, ResNetModel

    model = ResNetModel(ResNetConfig(layer_type="basic", depths=depths, hidden_sizes=[64, 128, 256, 512]))
    renamed = {}
    for key in model.state_dict():
        *path, kind, leaf = key.split(".")
        short = "conv" if kind == "convolution" else "bn"
        if path[0] == "embedder":
            name = f"{short}1"
        else:
            part = (
                f"downsample.{int(short == 'bn')}" if path[5] == "shortcut" else f"{short}{int(path[6]) + 1}"
            )
            name = f"layer{int(path[2]) + 1}.{path[4]}.{part}"
        renamed[key] = weights[f"{name}.{leaf}"]
    model.load_state_dict(renamed)
    return model.eval()(x).pooler_output.flatten(1)
