"""SOAP in a plain PyTorch loop, on generated data with 3% positives."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from aucraft import losses, metrics
from aucraft.sampling import PositiveRateSampler


def make_data(rows):
    labels = (torch.rand(rows) < 0.03).float()
    return torch.randn(rows, 8) + labels[:, None], labels


def main():
    torch.manual_seed(0)
    (x, y), (x_test, y_test) = make_data(2000), make_data(2000)
    model = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 1))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

    # SOAP keeps an estimate for each positive, so each row comes with its position in the labels.
    data = TensorDataset(x, y, torch.arange(len(y)))
    loader = DataLoader(data, batch_sampler=PositiveRateSampler(y, batch_size=64, positive_rate=0.25))
    loss_fn = losses.create("soap", labels=y)

    for epoch in range(3):
        total = 0.0
        for inputs, labels, index in loader:
            loss = loss_fn(model(inputs), labels, index)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch + 1}: loss {total / len(loader):.3f}")

    with torch.no_grad():
        scores = model(x_test)[:, 0]
    auroc = metrics.auroc(y_test, scores)
    print(f"test AUROC {auroc:.3f}, average precision {metrics.average_precision(y_test, scores):.3f}")
    return auroc


if __name__ == "__main__":
    main()
