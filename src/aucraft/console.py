"""Notes and progress bars on standard error. They are silent unless a caller turns them on."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

_LOG_SECONDS = 30
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_verbose: ContextVar[bool] = ContextVar("verbose", default=False)
_stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def verbose(on: bool = True) -> Iterator[None]:
    token = _verbose.set(on)
    try:
        yield
    finally:
        _verbose.reset(token)


def is_verbose() -> bool:
    return _verbose.get()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain(text: object) -> str:
    """Users' text with its control characters spelt out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match.group()):02x}", str(text))


def note(text: str) -> None:
    if _verbose.get():
        _stderr.print(plain(text))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A table of results on standard output."""
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(Text(plain(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # a pipe has no edge to fold at
    console.print(table)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """A progress bar. Call what it yields as `advance(count=1, status=None)`."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=_stderr,
        transient=True,
        refresh_per_second=4,
        disable=not (_verbose.get() and _stderr.is_terminal),
    )
    task = bar.add_task(plain(description), total=total, status="")
    logged = time.monotonic()

    def advance(count: int = 1, status: str | None = None) -> None:
        nonlocal logged
        if status is not None:
            bar.update(task, status=plain(status))
        bar.advance(task, count)
        if bar.disable and time.monotonic() - logged > _LOG_SECONDS:  # a log file gets a line now and then
            logged, (state,) = time.monotonic(), bar.tasks
            done = f"{state.percentage:.0f}%" if total else f"{state.completed:,.0f}"
            note(f"{description}: {done} {state.fields['status']}".rstrip())

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance
