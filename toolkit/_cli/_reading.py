"""The options for reading a table, which the commands share."""

import argparse
from dataclasses import fields

from proxcert._table import Options

SEPARATORS = {",": ",", ";": ";", "|": "|", "tab": "\t", "space": " "}


def add_arguments(group: "argparse._ArgumentGroup") -> None:
    """Declare them."""
    add = group.add_argument
    for option, meaning in (("--ignore", "is not a feature"), ("--keep", "is a feature after all")):
        add(
            option,
            action="append",
            default=[],
            metavar="COLUMN",
            help=f"a column that {meaning}; may be repeated",
        )
    add(
        "--allow-missing",
        action="store_true",
        help="treat cells that are empty, NA, NaN, null or the like as missing, not as errors",
    )
    add("--sheet", metavar="NAME", help="of a workbook that has several")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns (default: detected)",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',' (default: detected)")
    add(
        "--separator",
        choices=SEPARATORS,
        metavar="MARK",
        help="',', ';', '|', tab or space (default: detected)",
    )


def options(arguments: argparse.Namespace) -> Options:
    """Gather them."""
    given = {field.name: getattr(arguments, field.name) for field in fields(Options)}
    given["separator"] = SEPARATORS.get(arguments.separator)
    return Options(**given)
