"""Nested training state in one safetensors file, so that resuming unpickles nothing."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from aucraft.errors import InputError
from aucraft.files import write_atomically


def save_state(path: Path, state: dict[str, Any]) -> None:
    tensors: dict[str, Tensor] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, Tensor):
            key = str(len(tensors))
            tensors[key] = value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            return {"tensor": key}
        if isinstance(value, dict):  # as pairs, because optimisers use integer keys
            return {"dict": [[key, outline(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return {"tuple" if isinstance(value, tuple) else "list": [outline(item) for item in value]}
        return value

    text = json.dumps(outline(state)).encode()
    tensors["outline"] = torch.frombuffer(bytearray(text), dtype=torch.uint8)
    tensors["digest"] = _digest(tensors)
    write_atomically(path, safetensors.torch.save(tensors))


def load_state(path: Path) -> dict[str, Any]:
    def fill(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "tensor":
            return tensors[content]
        if kind == "dict":
            return {key: fill(item) for key, item in content}
        return (tuple if kind == "tuple" else list)(fill(item) for item in content)

    try:
        tensors = safetensors.torch.load(path.read_bytes())
        if not torch.equal(tensors.pop("digest"), _digest(tensors)):
            raise ValueError("its checksum is wrong")
        return dict(fill(json.loads(tensors["outline"].numpy().tobytes())))
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"The checkpoint {path} is damaged ({error}). Delete that file to repeat its part of the run."
        ) from None


def _digest(tensors: dict[str, Tensor]) -> Tensor:
    digest = hashlib.sha256()
    for key in sorted(tensors):
        if tensors[key].numel():
            digest.update(tensors[key].reshape(-1).view(torch.uint8).numpy().data)
    return torch.tensor(list(digest.digest()), dtype=torch.uint8)
