"""The `stoker` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import stoker
from stoker._core import quote_path
from stoker._text import printable
from stoker.cli import bench, convert, doctor, inspect, preview

_COMMANDS = {
    "inspect": inspect,
    "preview": preview,
    "bench": bench,
    "convert": convert,
    "doctor": doctor,
}


def describe_build() -> str:
    return (
        f"stoker {stoker.__version__} ({'CUDA' if stoker.built_with_cuda() else 'CPU-only'} build)"
    )


def _explain(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    # Stoker's own errors have the path in their text, and Python's have it apart.
    name = quote_path(str(error.filename))
    is_apart = error.filename and name not in error.strerror
    return f"{name}: {error.strerror}" if is_apart else error.strerror


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It repeats arguments, which may be files' names.


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="stoker", description="Streams tables into GPU batches.")
    parser.add_argument("--version", action="version", version=describe_build())
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        summary = command.__doc__
        command.add_command(commands.add_parser(name, help=summary, description=summary))
    options = parser.parse_args(arguments)
    try:
        return options.run(options) or 0
    except BrokenPipeError:  # As when the output goes to `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (stoker.Error, ImportError, OSError, ValueError) as error:
        print(f"stoker: {_explain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
