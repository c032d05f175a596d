"""How progress, messages and cancellation pass between an analysis and its caller."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import TypeVar

from .exceptions import TapAtlasWarning

Result = TypeVar("Result")
SECONDS_PER_CHECK = 0.2


class Feedback:
    """Receives the messages and progress of an analysis. Subclass it to show progress or to cancel.

    By default, information goes to the `tapatlas` logger and warnings go to `warnings.warn`.
    """

    def info(self, message: str) -> None:
        """Log a check or a decision."""
        logging.getLogger("tapatlas").info(message)

    def warn(self, message: str) -> None:
        """Report a condition that changes how the result should be read."""
        warnings.warn(message, TapAtlasWarning, stacklevel=2)

    def set_progress(self, fraction: float) -> None:
        """Report the completed fraction, from 0 to 1. An override raises `Cancelled` to stop the run."""

    def check_cancelled(self) -> None:
        """Raise `Cancelled` if the run was cancelled. Call this or `set_progress` at least once a second."""
        self.set_progress(0)  # progress never moves backwards


class NullFeedback(Feedback):
    """Discards every message."""

    def info(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass


DEFAULT_FEEDBACK = Feedback()
NULL_FEEDBACK = NullFeedback()


@dataclass
class RecordingFeedback(Feedback):
    """Collects the messages in `infos` and `warnings`."""

    infos: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def info(self, message: str) -> None:
        self.infos.append(message)

    def warn(self, message: str) -> None:
        self.warnings.append(message)


@dataclass(frozen=True)
class ProgressRange(Feedback):
    """One step of a longer job: its progress from 0 to 1 maps to `start` to `end` of `parent`."""

    parent: Feedback
    start: float
    end: float

    def info(self, message: str) -> None:
        self.parent.info(message)

    def warn(self, message: str) -> None:
        self.parent.warn(message)

    def set_progress(self, fraction: float) -> None:
        self.parent.set_progress(self.start + fraction * (self.end - self.start))


def run_cancellable(function: Callable[[], Result], feedback: Feedback) -> Result:
    """Run a long library call on a worker thread, and poll `feedback` for cancellation.

    After cancellation `function` runs to completion in the background, so it must have no side effects.
    """
    pool = ThreadPoolExecutor(1)
    task = pool.submit(function)
    pool.shutdown(wait=False)
    while not wait([task], SECONDS_PER_CHECK).done:
        feedback.check_cancelled()
    feedback.check_cancelled()
    return task.result()
