"""Networks that take tensors, by name."""

from importlib import import_module
from typing import Any

from aucraft.models.base import Network

# A fixed list, so that a name in a model folder can never choose what gets imported.
_CLASSES = {
    "table-mlp": ("table_mlp", "TableMLP"),
    "fingerprint-mlp": ("fingerprint_mlp", "FingerprintMLP"),
    "gine": ("gine", "GINE"),
    "mpnn": ("mpnn", "MPNN"),
    "ml-mpnn": ("ml_mpnn", "MultiLevelMPNN"),
    "resnet20": ("resnet", "ResNet20"),
    "resnet18": ("resnet", "ResNet18"),
    "resnet34": ("resnet", "ResNet34"),
    "densenet121": ("densenet", "DenseNet121"),
}
NAMES = tuple(_CLASSES)


def build(name: str, **arguments: Any) -> Network:
    module, attribute = _CLASSES[name]
    network: Network = getattr(import_module(f"{__name__}.{module}"), attribute)(**arguments)
    return network
