"""Train for AUROC and average precision directly."""
