"""Bring what an earlier format stored up to today's attributes."""

from typing import Any

State = dict[str, Any]


def upgraded_state(kind: str, state: State, from_format: int) -> State:
    """The attributes of one stored object, as today's format has them."""
    return state
