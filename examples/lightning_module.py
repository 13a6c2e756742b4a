"""A composite AUROC loss in a Lightning module, on generated data with 3% positives."""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from aucraft import losses, metrics
from aucraft.sampling import PositiveRateSampler


class Ranker(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 1))
        # As a submodule, the loss's state goes into checkpoints and rests during validation.
        self.loss_fn = losses.create("csh")

    def forward(self, inputs):
        return self.network(inputs)[:, 0]

    def training_step(self, batch):
        inputs, labels = batch
        loss = self.loss_fn(self(inputs), labels)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=3e-3)


def make_data(rows):
    labels = (torch.rand(rows) < 0.03).float()
    return torch.randn(rows, 8) + labels[:, None], labels


def main():
    torch.manual_seed(0)
    (x, y), (x_test, y_test) = make_data(2000), make_data(2000)
    loader = DataLoader(TensorDataset(x, y), batch_sampler=PositiveRateSampler(y, 64, positive_rate=0.25))
    model = Ranker()
    trainer = lightning.Trainer(
        max_epochs=3,
        devices=1,
        use_distributed_sampler=False,  # on several devices, the sampler shards each batch itself
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(model, loader)

    with torch.no_grad():
        auroc = metrics.auroc(y_test, model.cpu()(x_test))
    print(f"test AUROC {auroc:.3f}")
    return auroc


if __name__ == "__main__":
    main()
