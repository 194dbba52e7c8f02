"""A progress line that appears only once a run has become long."""

from typing import NoReturn

from tqdm import tqdm

_DELAY_SECONDS = 3.0


def progress_bar(show: bool, title: str, unit: str, total: int | None = None) -> "tqdm[NoReturn]":
    """A bar on standard error, to be used as a context manager."""
    return tqdm(
        desc=title,
        total=total,
        unit=f" {unit}",
        disable=not show,
        delay=_DELAY_SECONDS,
        mininterval=0.5,
        miniters=0,
        leave=False,
    )
