"""The papers' data sets by name, with their splits and imbalance recipes. Listing them imports little."""

from typing import TYPE_CHECKING

from aucraft.data.named.catalogue import NAMED
from aucraft.data.named.entry import NamedSet
from aucraft.errors import InputError, suggest

if TYPE_CHECKING:
    from aucraft.data.source import Source

__all__ = ["NAMED", "NamedSet", "open_named"]


def open_named(name: str) -> "Source":
    """The rows of a named data set, with a `split` column. It is downloaded first if it is not found."""
    from aucraft.data.named.opening import open_set

    if name not in NAMED:
        raise InputError(f"No data set is named {name!r}. {suggest(name, NAMED)}")
    return open_set(NAMED[name])
