"""Numbers as people and spreadsheets write them. Each cell is read by itself."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aucraft.data.tables.cells import GAPS, as_text, flags, is_number, matches, normalized, trimmed, without

Mark = Literal[".", ","]

_CURRENCY = r"(?:(?:US|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF|JPY|kr\.?|zł|Kč)"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_PLAIN = rf"[-+]?(?:(?:\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity|nan(?:\(\w*\))?))"
# The comma pattern of the second alternative also covers lakhs, as in 12,34,567.
_WITH_POINT = rf"{_PLAIN}|[-+]?[1-9]\d{{0,2}}(?:(?:,\d\d)*(?:,\d{{3}})+|(?:[ ']\d{{3}})+)(?:\.\d*)?"
_WITH_COMMA = rf"[-+]?(?:\d*,\d+{_EXPONENT}|[1-9]\d{{0,2}}(?:(?:\.\d{{3}})+|(?:[ ']\d{{3}})+)(?:,\d+)?)"
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


class NumberStyle(NamedTuple):
    """Whether the mark in 1.234, and in 1,234, is a decimal mark. None: there is no telling."""

    point: bool | None
    comma: bool | None


class Parsed(NamedTuple):
    values: np.ndarray
    """float64, with NaN for cells that are missing, stray or ambiguous."""
    stray: np.ndarray
    """Which cells hold something else."""
    ambiguous: np.ndarray
    """Which cells can be read in two ways."""


def number_style(mark: Mark | None, separator: str | None, usual: Mark | None = None) -> NumberStyle:
    """The style of a file, from its decimal mark if that is known, or else from the column's usual one."""
    if mark:
        return NumberStyle(mark == ".", mark == ",")
    point = True if usual == "." or separator != ";" else None
    comma = True if usual == "," else False if separator == "," else None
    return NumberStyle(point, comma)


def parse_numbers(array: pa.Array, style: NumberStyle, unit: str = "") -> Parsed:
    none = np.zeros(len(array), dtype=bool)
    if pa.types.is_duration(array.type):
        return Parsed(array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), none, none)
    if is_number(array):
        return Parsed(_floats(array), none, none)
    texts = as_text(array)
    values = plain_floats(texts) if style.point else None
    if values is None:
        texts = without(trimmed(texts), GAPS)
        values = plain_floats(texts) if style.point else None
    if values is not None:
        return Parsed(values, none, none)
    encoded = texts.dictionary_encode(null_encoding="encode")
    codes = encoded.indices.to_numpy()
    return Parsed(*(part[codes] for part in _parse_any(encoded.dictionary, style, unit)))


def marks_shown(texts: pa.Array, unit: str = "") -> set[Mark]:
    """The decimal marks that some of these trimmed texts prove, as 1,5 and 1.234.567 prove the comma."""
    texts, _ = _undressed(texts.filter(matches(texts, r".*\d[.,]\d.*")), unit)
    # A point with three digits behind it proves nothing, and nor does an address such as 10.200.100.100.
    texts = texts.filter(~matches(texts, rf"{_EITHER}|\d{{1,3}}(?:\.\d{{3}}){{3}}"))
    patterns: dict[Mark, str] = {".": _WITH_POINT, ",": _WITH_COMMA}
    return {mark for mark, pattern in patterns.items() if matches(texts, pattern).any()}


def common_unit(texts: pa.Array) -> str:
    """The unit that follows the number in most of these trimmed texts, as in 12 kg."""
    if matches(texts, r".*\d").sum() >= len(texts) / 2:
        return ""
    pattern = r"^[-+]?\d(?:[\d.,' ]*\d)? ?(?P<unit>[a-zA-Z°μ][a-zA-Zμ/^23]{0,11})$"
    units = pc.extract_regex(_typed_plainly(texts), pattern).drop_null().field("unit")
    counts = sorted((item["counts"], item["values"]) for item in units.value_counts().to_pylist())
    return counts[-1][1] if counts and counts[-1][0] > len(texts) / 2 else ""


def _floats(array: pa.Array) -> np.ndarray:
    return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def plain_floats(texts: pa.Array) -> np.ndarray | None:
    """The fast way, for the usual column of nothing but plain numbers and nulls."""
    try:
        _floats(texts[:200])  # a cast is slow for each cell that fails, so try a few first
        return _floats(texts)
    except pa.ArrowInvalid:
        return None


def _parse_any(cells: pa.Array, style: NumberStyle, unit: str) -> Parsed:
    texts, factor = _undressed(cells, unit)
    point, comma = matches(texts, _WITH_POINT), matches(texts, _WITH_COMMA)
    ambiguous = np.zeros(len(texts), dtype=bool)
    either = matches(texts, _EITHER)
    for mark, is_decimal in zip(".,", style, strict=True):
        chosen = either & flags(pc.match_substring(texts, mark))
        if is_decimal is None:
            ambiguous |= chosen
        else:
            point[chosen] = is_decimal == (mark == ".")
    point &= ~ambiguous
    comma &= ~ambiguous & ~point

    values = np.full(len(texts), np.nan)
    values[point] = _floats(pc.replace_substring_regex(texts.filter(point), "[, ']", ""))
    ungrouped = pc.replace_substring_regex(texts.filter(comma), "[. ']", "")
    values[comma] = _floats(pc.replace_substring(ungrouped, ",", "."))
    return Parsed(values / factor, flags(cells.is_valid()) & ~(point | comma | ambiguous), ambiguous)


def _typed_plainly(texts: pa.Array) -> pa.Array:
    """Full-width digits, no-break spaces and typographic signs as their ASCII forms."""
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return texts
    texts = pc.replace_substring_regex(normalized(texts, "NFKC"), "[\u2212\u2013]", "-")
    return pc.replace_substring(texts, "\u2019", "'")


def _undressed(texts: pa.Array, unit: str) -> tuple[pa.Array, np.ndarray]:
    """The texts without currency, unit, percent and accountants' signs, and what to divide each by."""
    divisor = np.ones(len(texts))
    dressed = ~matches(texts, r"[-+]?[\d.,]*")
    dressed &= flags(texts.is_valid())
    if not dressed.any():
        return texts, divisor
    bare = _typed_plainly(texts.filter(dressed))
    if unit:
        bare = pc.if_else(pc.ends_with(bare, unit), pc.utf8_slice_codeunits(bare, 0, -len(unit)), bare)
    divisor[dressed] = np.where(matches(bare, r".*%\)?"), 100, 1)
    for pattern, replacement in (
        (r"^'(.*?)'?$", r"\1"),
        (rf"^(?:{_CURRENCY} *-|- *{_CURRENCY})$", "0"),  # how the accounting format shows zero
        (rf"^([-+(]?) *{_CURRENCY} *", r"\1"),
        (rf" *(?:{_CURRENCY}|%)?(\)?) *$", r"\1"),
        (r"^(?:\((\d.*)\)|(\d.*)-)$", r"-\1\2"),
    ):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    return pc.replace_with_mask(texts, pa.array(dressed), bare), divisor
