"""Dates and times as people write them, as seconds since 1970 in UTC. Each cell is read by itself."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aucraft.data.tables.cells import GAPS, flags, is_moment, matches, normalized, trimmed, without
from aucraft.data.tables.numbers import Parsed

Order = Literal["dmy", "mdy"]

DAY = 86_400
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: at + 1 for at, name in enumerate(_MONTHS.split()) for size in (3, 4, 9)}
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_TIME = rf"(?:(?:t|,? +){_CLOCK})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FULL_YEAR = r"1[5-9]\d\d|2[0-2]\d\d|0001|2999|9999"  # not any four digits: 7732-11-5 is a CAS number
_YEAR = rf"(?P<year>{_FULL_YEAR}|\d\d)"
_EITHER = rf"(?P<day>\d\d?)[-/.] ?(?P<month>\d\d?)[-/.] ?{_YEAR}{_TIME}"
_FORMS = (
    rf"(?P<year>{_FULL_YEAR})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
    _EITHER,
    rf"{_WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<name>[a-z]{{3,9}})[.,]?[-/ ]?{_YEAR}{_TIME}",
    rf"{_WEEKDAY}(?P<name>[a-z]{{3,9}})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ]{_YEAR}{_TIME}",
    r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
    rf"(?P<name>[a-z]{{3,9}})[- ](?P<year>{_FULL_YEAR})",
    _CLOCK,
)


def parse_dates(array: pa.Array, order: Order | None) -> Parsed:
    """`order` settles the dates that could be either, such as 01/02/2024."""
    if is_moment(array):
        moments = array.to_numpy(zero_copy_only=False).astype("datetime64[s]")
        none = np.zeros(len(array), dtype=bool)
        return Parsed(np.where(np.isnat(moments), np.nan, moments.astype(np.int64)), none, none)
    encoded = trimmed(array).dictionary_encode(null_encoding="encode")
    texts = pc.ascii_lower(normalized(without(encoded.dictionary, GAPS), "NFKC"))
    seconds, ambiguous = np.full(len(texts), np.nan), np.zeros(len(texts), dtype=bool)
    unread = flags(texts.is_valid())
    for form in _FORMS:
        chosen = np.flatnonzero(unread)
        chosen = chosen[matches(texts.take(chosen), form)]
        if not len(chosen):
            continue
        parts = _parts(texts.take(chosen), form)
        if form is _EITHER:
            first, second = parts["day"], parts["month"]
            either = (first <= 12) & (second <= 12) & (first != second)
            swap = np.where(either, order == "mdy", second > 12)
            parts["day"], parts["month"] = np.where(swap, second, first), np.where(swap, first, second)
            ambiguous[chosen] = either & (order is None)
        seconds[chosen] = _seconds(parts)
        unread[chosen] = False
    stray = flags(texts.is_valid()) & np.isnan(seconds)
    seconds[ambiguous] = np.nan
    codes = encoded.indices.to_numpy()
    return Parsed(seconds[codes], stray[codes], (ambiguous & ~stray)[codes])


def order_shown(texts: pa.Array) -> Order | None:
    """The order that these trimmed texts prove, as 31/01/2024 does, unless others contradict it."""
    texts = pc.ascii_lower(texts)
    parts = _parts(texts.filter(matches(texts, _EITHER)), _EITHER)
    day_first, month_first = (
        bool(((parts[day] > 12) & (parts[day] <= 31) & (parts[month] <= 12)).any())
        for day, month in (("day", "month"), ("month", "day"))
    )
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def calendar_parts(seconds: np.ndarray, with_time: bool) -> list[np.ndarray]:
    """Days since 1970, month, day of the month, day of the week and, if asked for, the hour."""
    days = np.floor(seconds / DAY)
    dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    parts = [seconds / DAY, months.astype(np.int64) % 12 + 1, (dates - months).astype(np.int64) + 1]
    parts += [(days + 3) % 7, *([seconds % DAY / 3600] if with_time else [])]
    return [np.where(np.isnan(seconds), np.nan, part) for part in parts]


def _parts(texts: pa.Array, form: str) -> dict[str, np.ndarray]:
    """The numbers in texts that all have this form."""
    groups = pc.extract_regex(texts, f"^(?:{form})$")
    parts = dict.fromkeys(("hour", "minute", "second", "zone_hour", "zone_minute"), np.zeros(len(texts), int))
    parts |= {name: np.full(len(texts), value) for name, value in (("year", 1970), ("month", 1), ("day", 1))}
    found = {field.name: groups.field(field.name) for field in groups.type}
    for name in parts.keys() & found.keys():
        parts[name] = pc.utf8_lpad(found[name], 1, "0").cast(pa.int64()).to_numpy()
    if "year" in found:  # two digits, split where spreadsheets split them
        short = flags(pc.equal(pc.binary_length(found["year"]), 2))
        parts["year"] = parts["year"] + short * np.where(parts["year"] < 50, 2000, 1900)
    if "name" in found:
        at = pc.index_in(found["name"], pa.array(list(_MONTH_NUMBERS))).fill_null(-1).to_numpy()
        parts["month"] = np.array([*_MONTH_NUMBERS.values(), 0])[at]
    if "half" in found:
        twelve = parts["hour"] % 12 + 12 * matches(found["half"], "pm")
        parts["hour"] = np.where(matches(found["half"], "[ap]m"), twelve, parts["hour"])
        sign = np.where(matches(found["sign"], "-"), -1, 1)
        parts["zone_hour"], parts["zone_minute"] = sign * parts["zone_hour"], sign * parts["zone_minute"]
    return parts


def _seconds(parts: dict[str, np.ndarray]) -> np.ndarray:
    """NaN for a day or time that does not exist."""
    month = ((parts["year"] - 1970) * 12 + parts["month"] - 1).astype("datetime64[M]")
    date = month.astype("datetime64[D]") + (parts["day"] - 1)
    real = (parts["month"] >= 1) & (parts["month"] <= 12) & (date.astype("datetime64[M]") == month)
    real &= (parts["hour"] <= 24) & (parts["minute"] < 60) & (parts["second"] <= 60)
    minutes = (parts["hour"] - parts["zone_hour"]) * 60 + parts["minute"] - parts["zone_minute"]
    return np.where(real, date.astype(np.int64) * DAY + minutes * 60 + parts["second"], np.nan)
