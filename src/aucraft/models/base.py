"""What the training loop asks of a network."""

from torch import Tensor, nn

from aucraft.batches import Inputs


class Network(nn.Module):
    """Maps a batch to raw scores of shape (rows, outputs).

    Its constructor takes keyword arguments with plain JSON values, and its `state_dict()` holds all else
    that prediction needs. In `eval()` mode a row's score does not depend on the other rows. Random draws
    (dropout, augmentation) come from torch's default generators, which the loop seeds and checkpoints.
    """

    head: nn.Module

    def prepare(self, inputs: Inputs, rows: Tensor) -> None:
        """Fit the input scaling to these training rows, once, before training."""

    def heads(self, batch: object) -> Tensor:
        """Scores of shape (rows, outputs, heads), for a network whose heads are trained apart and averaged."""
        return self(batch).unsqueeze(-1)

    def reset_head(self) -> None:
        for layer in self.head.modules():
            if isinstance(layer, nn.Linear):
                layer.reset_parameters()
