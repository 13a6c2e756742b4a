"""One loop for every loss and network, with its devices, ranks and checkpoints."""
