"""Bounds well above real use, so that a wrong or damaged file fails early instead of filling the memory."""

from aucraft.errors import InputError

MAX_COLUMNS = 20_000
MAX_ROW_CHARACTERS = 16_000_000
MAX_CELLS = 2_000_000_000  # of a table held whole; streaming has no such bound
MAX_SHEET_CELLS = 100_000_000
MAX_CATEGORIES = 10_000
MAX_PADDING = 4  # cells for each character of the file, once short rows are filled up
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 32_000_000  # below this size any ratio is harmless


def check_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that each example is a row, or keep fewer columns."
        )


def check_cells(name: str, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{name} has more than the limit of {MAX_CELLS:,} cells. Keep fewer rows or columns."
        )


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it really is your table, save it as an uncompressed CSV file."
        )
