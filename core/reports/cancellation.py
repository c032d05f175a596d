"""Cancellation checks between charts, through a context variable in place of a `feedback` parameter."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..feedback import NULL_FEEDBACK, Feedback

_feedback: ContextVar[Feedback] = ContextVar("feedback", default=NULL_FEEDBACK)


@contextmanager
def bind_feedback(feedback: Feedback) -> Iterator[None]:
    token = _feedback.set(feedback)
    try:
        yield
    finally:
        _feedback.reset(token)


def check_cancelled() -> None:
    _feedback.get().check_cancelled()
