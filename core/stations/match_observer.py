"""Lets an interface collect the matchings of a run, also of one that then fails. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .matching import Matching

_matchings: ContextVar[list[Matching] | None] = ContextVar("matchings", default=None)


@contextmanager
def collect_matchings() -> Iterator[list[Matching]]:
    """Yield the list that receives this thread's matchings. In a nested block, the outer list gets them."""
    matchings: list[Matching] = []
    outer_matchings = _matchings.get()
    token = _matchings.set(matchings if outer_matchings is None else outer_matchings)
    try:
        yield matchings
    finally:
        _matchings.reset(token)


def record_matching(matching: Matching) -> None:
    matchings = _matchings.get()
    if matchings is not None:
        matchings.append(matching)
