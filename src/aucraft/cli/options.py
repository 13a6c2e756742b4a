"""How the option records become flags, and how flags combine with a TOML file."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from aucraft.config import FitOptions, ReadOptions, read_toml

FitFlags = Annotated[FitOptions | None, Parameter(name="*", negative_iterable=(), negative_none=())]
ReadFlags = Annotated[ReadOptions | None, Parameter(name="*", negative_none=())]
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]


def combine(flags: FitOptions | None, config: Path | None) -> FitOptions:
    """The file's settings, overridden by the flags that were given."""
    stored = {key.replace("-", "_"): value for key, value in read_toml(config).items()} if config else {}
    options = FitOptions.parse(stored, str(config))
    return options.replace(**flags.model_dump(exclude_unset=True)) if flags else options
