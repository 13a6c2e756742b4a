"""Finding the row that names the columns, below whatever titles a person put above it."""

import re
import unicodedata
from collections.abc import Sequence
from statistics import median_high

from aucraft.data.source import fold
from aucraft.data.tables import limits
from aucraft.errors import InputError

HEAD_ROWS = 200
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*\s*")


def find_header(rows: Sequence[Sequence[str]], expect: Sequence[str]) -> tuple[int, int]:
    """The position of the header among a table's first rows, and how many expected names it has."""
    filled = [[at for at, cell in enumerate(row) if cell.strip()] for row in rows]
    used = [at for at, cells in enumerate(filled) if cells]
    if not used:
        return 0, 0
    reach = median_high(filled[at][-1] for at in used[len(used) // 2 :])
    width = median_high(len(filled[at]) for at in used[len(used) // 2 :])
    # Titles and group names leave most of their row empty; a header spans the data.
    full = [at for at in used if filled[at][-1] >= reach and len(filled[at]) >= 0.7 * width - 0.5]
    first = full[0] if full else used[0]

    wanted = {_key(name) for name in expect}
    best, best_score = None, (0, False)
    for at in used:
        found = wanted.intersection(map(_key, rows[at]))
        score = (len(found), at in full)
        if found and score > best_score and (at <= first or not _is_data(rows, at, found)):
            best, best_score = at, score
            if score == (len(wanted), True):
                break
    if best is not None:
        return best, best_score[0]
    # A header may lack the name of an index column.
    above = [at for at in used if at < first and len(filled[at]) >= max(2, width - 1)]
    return (above[-1] if above and _has_numbers(rows[first]) else first), 0


def column_names(name: str, header: Sequence[object], expect: Sequence[str], notes: list[str]) -> list[str]:
    """Unique names, with empty and repeated ones spelt as pandas spells them."""
    limits.check_columns(name, len(header))
    given = [_clean(cell) or f"Unnamed: {at}" for at, cell in enumerate(header)]
    taken, wanted = set(given), {_key(column) for column in expect}
    repeats: dict[str, int] = {}
    names, renamed = [], []
    for column in given:
        unique = column
        if column in repeats:
            while unique in taken:
                repeats[column] += 1
                unique = f"{column}.{repeats[column]}"
            if fold(column) in wanted and fold(unique) not in wanted:
                raise InputError(f"{name} has more than one column named {column!r}. Rename or remove one.")
            taken.add(unique)
            renamed.append(unique)
        repeats.setdefault(column, 0)
        names.append(unique)
    if renamed:
        notes.append(f"Repeated column names were numbered, as in {renamed[0]!r}.")
    return names


def note_titles(above: Sequence[Sequence[str]], row: int, notes: list[str]) -> None:
    if any(cell.strip() for cells in above for cell in cells):
        notes.append(f"The header is row {row}; what stands above it was skipped.")


def _clean(cell: object) -> str:
    return unicodedata.normalize("NFC", str(cell)).strip()


def _key(cell: str) -> str:
    return fold(_clean(cell))


def _has_numbers(row: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def _is_data(rows: Sequence[Sequence[str]], at: int, found: set[str]) -> bool:
    """Whether a row merely holds a value that is spelt like a name, as with --target yes."""
    if len(found) > 1:
        return False
    column = next(place for place, cell in enumerate(rows[at]) if _key(cell) in found)
    recurs = any(_key(row[column]) in found for row in rows[at + 1 :] if len(row) > column)
    shape = [bool(_NUMBER.fullmatch(cell)) for cell in rows[at]]
    neighbours = [*rows[max(at - 1, 0) : at], *rows[at + 1 : at + 2]]
    alike = any(shape == [bool(_NUMBER.fullmatch(cell)) for cell in row] for row in neighbours)
    return recurs or (any(shape) and alike)
