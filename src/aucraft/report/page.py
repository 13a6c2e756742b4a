"""What every report shares: the page, its style, and charts as inline SVG.

A template in `templates/` extends `base.html` and fills its `title` and `body` blocks. All that it
prints is escaped, and the page forbids scripts and requests of any kind.
"""

import hashlib
import io
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from aucraft.console import counted, plain

INK, MUTED, RULE = "#1b2430", "#5d6877", "#e2e6ec"
COLOURS = ("#1565a8", "#d9731a", "#1b8a6b", "#b0457f", "#6b55b8", "#9a7b0a", "#3aa0c9", "#c23b32")
MISSING = "\N{EN DASH}"

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for any script
    "svg.hashsalt": "aucraft",  # the same results give the same bytes
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": "#b9c0ca",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
}
_lock = threading.RLock()


@contextmanager
def styled() -> Iterator[None]:
    """Matplotlib's defaults with our style on top. The caller's own settings come back afterwards.

    Draw inside it (it is also a decorator), or the user's matplotlibrc has a say in the lines and markers.
    """
    defaults: dict[Any, Any] = dict(matplotlib.rcParamsDefault)
    del defaults["backend"]
    with _lock, matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(width: float = 4.6, height: float = 3.4, *, fit_labels: bool = True) -> tuple[Figure, Axes]:
    """A figure, sized in inches, with one set of axes in the reports' style.

    Without `fit_labels` the margins are fixed: twice as quick, and enough for numbers on both axes.
    """
    with styled():
        figure = Figure(figsize=(width, height), layout="constrained" if fit_labels else None)
        axes = figure.add_subplot()
        if not fit_labels:
            figure.subplots_adjust(0.72 / width, 0.5 / height, 1 - 0.18 / width, 1 - 0.12 / height)
        axes.tick_params(length=0, pad=5, labelsize=9.5, labelcolor=MUTED)
        axes.grid(color=RULE, linewidth=0.7)
    return figure, axes


def inline_svg(figure: Figure, label: str = "Chart") -> Markup:
    """`figure` as an `<svg>` element that scales with the page. `label` describes it to screen readers.

    No text is read as mathtext or TeX, so a logarithmic axis needs a plain formatter.
    """
    buffer = io.StringIO()
    with styled():
        for text in figure.findobj(Text):
            text.set(parse_math=False, usetex=False, text=_legible(text.get_text()))
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", metadata=blank, transparent=True)
    opening, _, body = buffer.getvalue().partition("<svg")[2].partition(">")

    # Ids are shared by the whole page. Text holds no raw "<", so only real tags are touched.
    prefix = "c" + hashlib.sha256(body.encode(errors="replace")).hexdigest()[:6] + "-"
    body = re.sub(r"<defs>\s*<style.*?</defs>", "", body, count=1, flags=re.DOTALL)
    body = re.sub(r"<[^>]*>\s*(?=<)|<[^>]*>", lambda tag: _tidy(tag.group().rstrip(), prefix), body)
    view = re.findall(r'viewBox="([^"]*)"', opening)[0]
    start = Markup('<svg class="chart" role="img" aria-label="{}" viewBox="{}">').format(
        _legible(label), view
    )
    return start + Markup(body.strip())


def _tidy(tag: str, prefix: str) -> str:
    tag = re.sub(r'( id="|url\(#|href="#)', rf"\g<1>{prefix}", tag)
    return re.sub(r"\s+", " ", re.sub(r"(\.\d{3})\d+", r"\1", tag))


def _legible(value: Any) -> Any:
    """Text with its control characters, and the broken ones that file names can hold, spelt out."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return plain(value).encode(errors="backslashreplace").decode()
    return value


def _known(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def number(value: float, digits: int = 3) -> str:
    return f"{value:z.{digits}f}" if _known(value) else MISSING


def signed(value: float, digits: int = 3) -> str:
    return f"{value:+z.{digits}f}".replace("-", "\N{MINUS SIGN}") if _known(value) else MISSING


def percent(share: float) -> str:
    """Whole percents, with more digits near the ends: only none is 0%, and only all is 100%."""
    if not _known(share):
        return MISSING
    edge = min(share, 1 - share)
    if edge <= 0 or 0.0995 <= share <= 0.99:
        return f"{share:.0%}"
    digits = max(1, -math.floor(math.log10(edge * 100)))
    return f"{share:.{digits}%}"


def duration(seconds: float) -> str:
    if not _known(seconds):
        return MISSING
    if seconds < 120:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("aucraft.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_legible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number,
        signed=signed,
        percent=percent,
        counted=counted,
        duration=duration,
        commas="{:,}".format,
    )
    environment.globals["colours"] = COLOURS
    return environment


def render_page(template: str, /, **values: Any) -> str:
    """The HTML of a template in `templates/`."""
    return _environment().get_template(template).render(**values)
