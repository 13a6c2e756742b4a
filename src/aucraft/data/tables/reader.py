"""The stored column types of a model, applied to any table."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from aucraft.config import Record
from aucraft.data.source import Source, fold
from aucraft.data.tables import limits
from aucraft.data.tables.cells import as_text, to_arrow
from aucraft.data.tables.columns import Column
from aucraft.data.tables.features import TableFeatures
from aucraft.errors import InputError, suggest

LARGEST = 1e37  # infinities become this, which float32 can still subtract


class TableReader(Record):
    kind: Literal["table"] = "table"
    types: Annotated[tuple[Column, ...], Field(max_length=limits.MAX_COLUMNS)]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.types)

    def describe(self) -> dict[str, str]:
        return {column.name: column.describe() for column in self.types}

    def read(self, source: Source) -> TableFeatures:
        number_sources = [column.name for column in self.types for _ in range(column.number_count)]
        code_sources = [column.name for column in self.types for _ in column.category_sizes]
        values = np.empty((len(source.frame), len(number_sources) + len(code_sources)), dtype=np.float32)
        number_places, code_places = iter(range(len(number_sources))), iter(range(-len(code_sources), 0))
        errors: dict[int, str] = {}
        for column, name in zip(self.types, self._find_columns(source), strict=True):
            cells = to_arrow(source.frame[name])
            numbers, codes, faults = column.encode(cells, source.options)
            for part in numbers:  # one NaN and one zero, so that equal tables have equal bytes
                values[:, next(number_places)] = np.where(
                    np.isnan(part), np.nan, part.clip(-LARGEST, LARGEST) + 0
                )
            for part in codes:
                values[:, next(code_places)] = part
            for faulty, reason in faults:
                if faulty.any():
                    texts = as_text(cells.filter(faulty)).to_pylist()
                    for at, text in zip(np.flatnonzero(faulty).tolist(), texts, strict=True):
                        errors.setdefault(at, f"{quoted(text)} in column {name!r} {reason}")
        sizes = [size for column in self.types for size in column.category_sizes]
        return TableFeatures(values, number_sources + code_sources, sizes, dict(sorted(errors.items())))

    def _find_columns(self, source: Source) -> list[str]:
        # Source.find folds every name for each miss, which is too slow for thousands of misses.
        spellings: dict[str, list[str]] = {}
        for name in source.frame.columns:
            spellings.setdefault(fold(name), []).append(name)
        found: dict[str, str | None] = {}
        for name in self.columns:
            alike = spellings.get(fold(name), [])
            found[name] = source.column(name) if alike[1:] else next(iter(alike), None)
        absent = [name for name, spelling in found.items() if spelling is None]
        if absent:
            listed = ", ".join(map(repr, absent[:50])) + (
                f" and {len(absent) - 50:,} more" * (len(absent) > 50)
            )
            hint = suggest(absent[0], source.frame.columns.difference(list(filter(None, found.values()))))
            raise InputError(
                f"{source.name} has no column{'s' * (len(absent) > 1)} {listed}, which the model needs. "
                + (hint if hint.startswith("Did") else "Add what is missing; cells may be left empty.")
            )
        return [spelling for spelling in found.values() if spelling is not None]


def quoted(text: str) -> str:
    """A cell as a message shows it."""
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:37] + "...")
