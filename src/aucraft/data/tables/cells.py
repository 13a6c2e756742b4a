"""Columns of any origin as Arrow arrays, and their cells as comparable text."""

import datetime
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "-nan", "null", "?", "<na>", "nat", "\\n"),
    *("#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
# Among numbers and dates these mean "no value" too. Among labels, "-" or "none" may well be one.
GAPS = (*MISSING, "none", "nil", "missing", "-", "--", "---", ".", "..", "\u2013", "\u2014")
_SPACES = " \t\r\n\0\x0b\x0c\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"


def cell_texts(series: pd.Series, *, missing_words: bool = True) -> pd.Series:
    """Cells as trimmed text with NA for missing ones, spelt alike whether they were typed or text.

    With `missing_words=False` only empty cells are missing, and NA, ? or null are values.
    """
    encoded = as_text(to_arrow(series)).dictionary_encode()
    texts = without(canonical(encoded.dictionary), MISSING if missing_words else ("",))
    values = pd.arrays.ArrowStringArray(texts.take(encoded.indices).cast(pa.large_string()))
    return pd.Series(values, index=series.index, name=series.name)


def to_arrow(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return to_arrow(series.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if series.dtype == object:
        return mixed_array(series.tolist())
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    try:
        array = pa.array(series, from_pandas=True)
    except pa.ArrowException:
        return mixed_array(series.tolist())
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array.type, pa.BaseExtensionType):
        return mixed_array(series.tolist())
    if pa.types.is_dictionary(array.type):
        return array.dictionary_decode()
    return pa.array(series.astype("float32")) if pa.types.is_float16(array.type) else array


def mixed_array(values: Sequence[Any]) -> pa.Array:
    """Python values under one type if they share one, and otherwise as text."""
    gaps = pd.isna(np.fromiter(values, object, len(values)))
    values = [None if gap else value for value, gap in zip(values, gaps, strict=True)]
    # Left to itself, Arrow would turn True among floats into 1, and a number among dates into a date.
    families = {_family(kind) for kind in set(map(type, values)) - {type(None)}}
    if len(families) <= 1:
        try:
            array = pa.array(values)
            return array.cast(pa.string()) if pa.types.is_null(array.type) else array
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            pass
    return pa.array([None if value is None else _spell(value) for value in values], pa.string())


def is_text(array: pa.Array) -> bool:
    return array.type in (pa.string(), pa.large_string(), pa.string_view())


def is_number(array: pa.Array) -> bool:
    return any(test(array.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def is_moment(array: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(array.type) or pa.types.is_date(array.type))


def is_opaque(array: pa.Array) -> bool:
    """Whether the cells are bytes, lists or records."""
    kinds = (pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
    return any(test(array.type) for test in kinds)


def as_text(array: pa.Array) -> pa.Array:
    """Typed cells spelt out; text as it is."""
    if is_opaque(array) or pa.types.is_duration(array.type):
        return pa.array(
            [None if value is None else _spell(value) for value in array.to_pylist()], pa.string()
        )
    texts = array.cast(pa.string())
    if pa.types.is_floating(array.type):  # Arrow writes long whole numbers with an exponent
        values = array.to_numpy(zero_copy_only=False)
        whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
        return pc.if_else(
            whole, pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string()), texts
        )
    if pa.types.is_timestamp(array.type) or pa.types.is_time(array.type):
        texts = pc.replace_substring_regex(texts, r"\.0+($|[Z+-])", r"\1")
        return pc.replace_substring_regex(texts, " 00:00:00$", "")
    return texts


def trimmed(array: pa.Array) -> pa.Array:
    return pc.utf8_trim(as_text(array), _SPACES)


def without(texts: pa.Array, words: Sequence[str]) -> pa.Array:
    """The texts, with null in place of these lower-case words."""
    return pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(words, texts.type)), None, texts)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts fit the pattern from end to end."""
    if not len(texts):  # Arrow compiles the pattern on every call
        return np.zeros(0, dtype=bool)
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def flags(booleans: pa.Array) -> np.ndarray:
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


def normalized(texts: pa.Array, form: str) -> pa.Array:
    """Unicode normalisation. Arrow's own does not compose accents."""
    foreign = flags(pc.invert(pc.string_is_ascii(texts)))
    return _mapped(texts, foreign, lambda text: unicodedata.normalize(form, text))  # type: ignore[arg-type]


def canonical(array: pa.Array) -> pa.Array:
    """One spelling for each value: 1.0, +1 and '1' are all 1, and TRUE is true."""
    texts = pc.replace_substring_regex(trimmed(array), r"""^(?:'([^']*)'|"([^"]*)")$""", r"\1\2")
    texts = normalized(trimmed(texts), "NFC")
    wide = matches(texts, r"[\x{ff01}-\x{ff5e}]+|\x{2212}\d+")  # full-width forms and the typographic minus
    texts = _mapped(texts, wide, lambda text: unicodedata.normalize("NFKC", text).replace("\u2212", "-"))
    texts = _mapped(texts, matches(texts, r"[-+]?\d(\.\d{1,30})?[eE][-+]\d\d?"), _without_exponent)
    for pattern, replacement in (
        (r"^\+(\d(?:\.\d+)?)$", r"\1"),
        (r"^(-?\d+)(?:\.0*|,00?)$", r"\1"),
        (r"^(-?\d+\.\d*[1-9])0+$", r"\1"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return pc.if_else(matches(texts, "(?i:true|false)"), pc.ascii_lower(texts), texts)


def _mapped(texts: pa.Array, chosen: np.ndarray, change: Callable[[str], str]) -> pa.Array:
    if not chosen.any():
        return texts
    changed = pa.array([change(text) for text in texts.filter(chosen).to_pylist()], texts.type)
    return pc.replace_with_mask(texts, pa.array(chosen), changed)


def _without_exponent(text: str) -> str:
    return format(Decimal(repr(float(text))), "f")


def _family(kind: type) -> type:
    if issubclass(kind, bool | np.bool_):
        return bool
    if issubclass(kind, int | float | np.integer | np.floating):
        return float
    return next((family for family in (str, datetime.datetime) if issubclass(kind, family)), kind)


def _spell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating) and str(value)[-4:-3] == ".":
        return f"{value!s}0"  # a true number must not be taken for 1.234 with a thousands point
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).encode(errors="backslashreplace").decode()
