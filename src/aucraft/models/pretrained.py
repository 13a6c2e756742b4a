"""Starting an image network from weights in timm's layout, from the Hugging Face hub or a folder."""

import json
import re
from pathlib import Path
from typing import Annotated

import torch
from pydantic import BaseModel, Field, FiniteFloat
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from aucraft.errors import InputError, require
from aucraft.models.image_network import ImageNetwork

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HEADS = ("fc.", "classifier.", "head.")
_Spread = Annotated[FiniteFloat, Field(gt=0)]


class _Scaling(BaseModel):
    """ImageNet's, unless the model says otherwise."""

    mean: tuple[FiniteFloat, FiniteFloat, FiniteFloat] = (0.485, 0.456, 0.406)
    std: tuple[_Spread, _Spread, _Spread] = (0.229, 0.224, 0.225)


class _Config(BaseModel):
    architecture: str | None = None
    pretrained_cfg: _Scaling = _Scaling()


def load_pretrained(network: nn.Module, name_or_folder: str | Path) -> None:
    """Load all but the head, and the input scaling that goes with it. Call it before `prepare`."""
    if not isinstance(network, ImageNetwork):
        raise InputError("--pretrained is for image networks, such as --model resnet18. Leave it out.")
    name, local = str(name_or_folder), Path(name_or_folder).expanduser()
    if local.exists():
        weights_file = _local_weights(local)
        config = _read_config(weights_file.with_name("config.json"), name, network)
    elif isinstance(name_or_folder, str) and _HUB_NAME.fullmatch(name):
        # The small file first, so that a wrong architecture is refused before the large download.
        config = _read_config(_from_hub(name, "config.json"), name, network)
        found = _from_hub(name, "model.safetensors")
        if found is None:
            raise InputError(
                f"{name} has no model.safetensors. Other formats can run code, so convert it first."
            )
        weights_file = found
    else:
        raise InputError(
            f"--pretrained {name} is neither a folder nor a hub name such as timm/resnet18.a1_in1k. "
            "Check the path."
        )
    try:
        weights = load_file(weights_file)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{weights_file} is damaged or not safetensors ({error}). Fetch it again.") from None

    backbone = _backbone(weights)
    _check_fit(backbone, _backbone(network.state_dict()), name, network.architecture)
    network.load_state_dict(backbone, strict=False)
    network.mean.copy_(torch.tensor(config.pretrained_cfg.mean))
    network.std.copy_(torch.tensor(config.pretrained_cfg.std))
    network.pretrained = True


def _local_weights(path: Path) -> Path:
    if path.is_dir() and (path / "model.safetensors").is_file():
        return path / "model.safetensors"
    files = sorted(path.glob("[!.]*.safetensors")) if path.is_dir() else [path]
    if len(files) != 1 or files[0].suffix != ".safetensors":
        raise InputError(
            f"--pretrained {path} has to be a .safetensors file, or a folder with exactly one. "
            "Other formats can run code, so convert them first."
        )
    return files[0]


def _from_hub(name: str, file: str) -> Path | None:
    """The downloaded file, or None if the model exists but lacks it."""
    hub = require("huggingface_hub", "pretrained", "Fetching pretrained weights")
    try:
        return Path(hub.hf_hub_download(name, file))
    except hub.errors.RepositoryNotFoundError:
        raise InputError(
            f"--pretrained {name} is neither a folder nor a model that the hub lets you read. "
            "Check the spelling, or log in if the model is private."
        ) from None
    except Exception as error:  # the types of network errors change with the hub's HTTP client
        offline = isinstance(error, hub.errors.LocalEntryNotFoundError)
        if isinstance(error, hub.errors.EntryNotFoundError) and not offline:
            return None
        raise InputError(
            f"{name} could not be fetched from the Hugging Face hub ({type(error).__name__}). Check the name "
            "and the connection, or copy its config.json and model.safetensors to a folder and name that."
        ) from error


def _read_config(path: Path | None, name: str, network: ImageNetwork) -> _Config:
    if path is None or not path.is_file():
        return _Config()
    try:
        config = _Config.model_validate(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        raise InputError(
            f"{path} is not a timm configuration with a mean and a std for three channels. Fetch it again."
        ) from None
    if config.architecture and network.architecture not in config.architecture:
        raise InputError(_mismatch(name, network.architecture, f"it is a {config.architecture}"))
    return config


def _backbone(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        key: value
        for key, value in weights.items()
        if key not in ("mean", "std")
        and not key.startswith(_HEADS)
        and not key.endswith("num_batches_tracked")
    }


def _check_fit(given: dict[str, Tensor], wanted: dict[str, Tensor], name: str, architecture: str) -> None:
    # Left-over layers count too: ResNet-34 has every layer of ResNet-18, in the same shapes.
    for key in (*wanted, *given):
        if key not in given:
            problem = f"it has no {key}"
        elif key not in wanted:
            problem = f"it has an extra {key}"
        elif given[key].shape != wanted[key].shape:
            problem = f"its {key} has shape {tuple(given[key].shape)}, not {tuple(wanted[key].shape)}"
        else:
            continue
        raise InputError(_mismatch(name, architecture, problem))


def _mismatch(name: str, architecture: str, problem: str) -> str:
    return (
        f"{name} does not fit --model {architecture}: {problem}. Choose weights and a model that match, "
        "with layers named as in timm, such as --model resnet18 --pretrained timm/resnet18.a1_in1k."
    )
