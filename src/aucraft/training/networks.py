"""Making the network that a plan calls for, ready to train."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aucraft import models
from aucraft.batches import Inputs
from aucraft.models.base import Network
from aucraft.models.own import OwnInputs
from aucraft.training.plan import MODELS, Plan

# Pretrained networks shrink a picture 32 times, which leaves nothing of a small one.
_LEAST_PRETRAINED_SIDE = 96


def network_arguments(inputs: Inputs, tasks: int, plan: Plan) -> dict[str, Any]:
    """What `models.build` needs to make this network again."""
    if isinstance(inputs, OwnInputs):
        return {"outputs": tasks, **inputs.sizes}
    if plan.model in MODELS["images"]:
        arguments = {"outputs": tasks, "augment": plan.augment, "flips": plan.flips, **inputs.sizes}
        if plan.pretrained:
            arguments["input_size"] = max(arguments["image_size"], _LEAST_PRETRAINED_SIDE)
        return arguments
    return {"outputs": tasks, "width": plan.width, "dropout": plan.dropout, **inputs.sizes}


def new_network(
    inputs: Inputs, tasks: int, plan: Plan, train_rows: np.ndarray, start: Mapping[str, Tensor] | None
) -> Network:
    arguments = network_arguments(inputs, tasks, plan)
    if isinstance(inputs, OwnInputs):
        network: Network = inputs.wrap(**arguments)
    else:
        network = models.build(inputs.network, **arguments)
    if start is not None:
        network.load_state_dict(start)
        if plan.reset_head and not plan.warmup_epochs:
            network.reset_head()
        return network
    if plan.pretrained:
        from aucraft.models.pretrained import load_pretrained

        load_pretrained(network, plan.pretrained)
    network.prepare(inputs, torch.as_tensor(np.array(train_rows, dtype=np.int64)))
    return network
