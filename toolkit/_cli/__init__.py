"""The ``proxcert`` command."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from proxcert._cli import _cluster, _pml


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Give the cause in one line, without the usage."""
        _complain(f"error: {message}; see {self.prog} --help")
        self.exit(2)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # some consoles cannot show λ, or a column's name
    parser = _Parser("proxcert", description="Clusters and labels, with a certificate.")
    parser.add_argument("--version", action="version", version=version("proxcert"))
    commands = parser.add_subparsers(required=True, dest="command")
    for name, module in (("cluster", _cluster), ("pml", _pml)):
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _complain(f"warning: {message}")
            arguments.run(arguments)
    except (ValueError, OSError) as error:
        _complain(f"error: {error}")
        return 1
    except MemoryError as error:
        _complain(f"error: out of memory. {error}")
        return 1
    except KeyboardInterrupt:
        _complain("interrupted")
        return 130
    return 0


def _complain(message: str) -> None:
    print(f"proxcert: {message.splitlines()[0]}", file=sys.stderr)
