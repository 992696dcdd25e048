"""The `eprsteer` command. Subcommands import the library only when they run, so `--help` is quick."""

import io
import os
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, TextIO, cast

import typer

from eprsteer.cli.check import check
from eprsteer.cli.predict import predict
from eprsteer.cli.run import run
from eprsteer.cli.test import test
from eprsteer.cli.trace import trace
from eprsteer.cli.verify import verify
from eprsteer.errors import InputError
from eprsteer.startup import collect_garbage_rarely

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED = 2, 3, 130  # 1 means that a check failed

# No Rich markup: it would rewrite the brackets in users' text.
app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(check)
app.command()(test)
app.command()(verify)
app.command()(predict)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(run)
app.command()(trace)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"eprsteer {version('eprsteer')}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Decide, with certificates, whether a quantum state is EPR-steerable."""


class _PipeOutput:
    """A stream that discards its output once the reader has closed the pipe, as `head` does.

    The command still finishes, so its files and its exit code do not depend on the reader.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            with Path(os.devnull).open("wb") as null:
                os.dup2(null.fileno(), self._stream.fileno())
        return len(text)


def main() -> None:
    """Run a command. Bad input, an I/O error and Ctrl-C each print one line and set the exit code."""
    collect_garbage_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # whatever the locale, ≤ and σ must print
    try:
        with redirect_stdout(cast(TextIO, _PipeOutput(sys.stdout))):
            app(prog_name="eprsteer")
    except (InputError, OSError) as error:
        print("eprsteer:", *str(error).split(), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except ModuleNotFoundError as error:
        print(
            f"eprsteer: this needs {error.name}, which the lean install leaves out. Install all of eprsteer.",
            file=sys.stderr,
        )
        sys.exit(BAD_INPUT)
    except Exception:
        traceback.print_exc()
        sys.exit(INTERNAL_ERROR)
    except SystemExit as exit_request:
        if exit_request.code == INTERRUPTED:  # how Typer passes on Ctrl-C
            print("eprsteer: interrupted", file=sys.stderr)
        raise
