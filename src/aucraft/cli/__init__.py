"""The command line: parse, call one function, print. Commands import lazily, so --help needs no torch."""

import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError

from aucraft import console
from aucraft.cli import model, search
from aucraft.errors import InputError

app = App(
    name="aucraft",
    help="Train for AUROC or average precision directly, when positives are rare.",
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_COMMANDS: list[Callable[..., None]] = [
    model.demo, model.fit, model.predict, model.evaluate, search.compare, search.bench, model.datasets,
]  # fmt: skip
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with console.verbose():
            app(arguments, exit_on_error=False, print_error=False)
    except (InputError, CycloptsError) as error:
        return _fail(str(error), 2)
    except BrokenPipeError:
        return 0
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 2)
    except KeyboardInterrupt:
        return _fail("interrupted.", 130)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"aucraft: {console.plain(message)}", file=sys.stderr)
    return status
