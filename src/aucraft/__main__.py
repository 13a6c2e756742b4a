"""`python -m aucraft`, which is how torchrun starts it."""

import sys

from aucraft.cli import main

if __name__ == "__main__":
    sys.exit(main())
