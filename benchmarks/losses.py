"""Forward and backward of the losses on one thread, beside LibAUC 2.0.1 in the same run.

Install the peer with `pip install --no-deps libauc==2.0.1`. Both sides start from raw scores, so both pay for
the sigmoid.
"""

import resource
import statistics
import subprocess
import sys
import time

import torch

from aucraft import losses

TARGETS = {"psh": (1.5, 100), "soap": (1, 100), "pl": (1, 20)}
SMALL_BATCH_AIM = 3
TASKS, TASK_LIMIT = 617, 20


def half_positive(rows):
    generator = torch.Generator().manual_seed(0)
    labels = (torch.randperm(rows, generator=generator) < rows // 2).float()
    return torch.randn(rows, generator=generator).requires_grad_(), labels, torch.arange(rows)


def like_toxcast(rows):
    """71% of the labels missing and 8% of the rest positive."""
    generator = torch.Generator().manual_seed(0)
    labels = (torch.rand(rows, TASKS, generator=generator) < 0.08).float()
    labels[torch.rand(rows, TASKS, generator=generator) < 0.71] = torch.nan
    return torch.randn(rows, TASKS, generator=generator).requires_grad_(), labels, torch.arange(rows)


def our_step(name, scores, labels, index):
    loss_fn = losses.create(name, labels=labels)

    def step():
        scores.grad = None
        loss_fn(scores, labels, index).backward()

    return step


def peer_step(name, scores, labels, index):
    from libauc.losses import AveragePrecisionLoss, PairwiseAUCLoss

    if name == "soap":
        loss_fn = AveragePrecisionLoss(data_len=len(labels), device="cpu")
    else:
        loss_fn = PairwiseAUCLoss({"psh": "squared_hinge", "pl": "logistic"}[name])

    def step():
        scores.grad = None
        loss_fn(torch.sigmoid(scores), labels, index).backward()

    return step


def race(*steps, rounds=7, seconds=0.03):
    """The median CPU time a call of each step, over rounds in which they take turns."""
    times = [[] for _ in steps]
    for step in steps:
        step()
    for _ in range(rounds):
        for step, own in zip(steps, times, strict=True):
            calls, start = 0, time.process_time()
            while (spent := time.process_time() - start) < seconds:
                step()
                calls += 1
            own.append(spent / calls)
    return [statistics.median(own) for own in times]


def million_rows(name):
    """Print the seconds of one step on a million rows, and the peak memory of this whole process in MiB."""
    step = our_step(name, *half_positive(1_000_000))
    start = time.process_time()
    step()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(time.process_time() - start, peak)


def verdict(met):
    return "met" if met else "MISSED"


def memory_table():
    print("| loss | a million rows | peak memory of the process | target |\n|---|---|---|---|")
    for name in TARGETS:
        result = subprocess.run([sys.executable, __file__, name], capture_output=True, text=True, check=True)
        seconds, peak = map(float, result.stdout.split())
        print(f"| {name} | {seconds:.2f} s | {peak:.0f} MiB | under 1 GiB: {verdict(peak < 1024)} |")


def speed_table():
    print("| loss | batch | aucraft | LibAUC | speed-up | target |\n|---|---|---|---|---|---|")
    for column, rows in enumerate((64, 4096)):
        for name, targets in TARGETS.items():
            data = half_positive(rows)
            ours, peer = race(our_step(name, *data), peer_step(name, *data), rounds=15 if rows == 64 else 5)
            ratio = peer / ours
            goals = [targets[column], SMALL_BATCH_AIM] if rows == 64 else [targets[column]]
            met = "; ".join(f"{goal}x: {verdict(ratio >= goal)}" for goal in goals)
            print(
                f"| {name} | {rows:,} | {ours * 1e6:,.0f} us | {peer * 1e6:,.0f} us | {ratio:.1f}x | {met} |"
            )


def task_table():
    print(f"| loss, batch 64 | one task | {TASKS} tasks | ratio | target |\n|---|---|---|---|---|")
    for name in losses.NAMES:
        one, many = race(our_step(name, *half_positive(64)), our_step(name, *like_toxcast(64)), rounds=4)
        met = f"under {TASK_LIMIT}x: {verdict(many / one < TASK_LIMIT)}"
        print(f"| {name} | {one * 1e6:,.0f} us | {many * 1e6:,.0f} us | {many / one:.1f}x | {met} |")


if __name__ == "__main__":
    torch.set_num_threads(1)
    if len(sys.argv) > 1:
        million_rows(sys.argv[1])
    else:
        # Memory goes first: on Linux a child's peak starts from its parent's, which the peer's matrices raise.
        for table in (memory_table, speed_table, task_table):
            table()
            print()
