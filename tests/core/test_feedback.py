from threading import Event

import pytest

from tapatlas.core.exceptions import Cancelled, InputError
from tapatlas.core.feedback import NULL_FEEDBACK, NullFeedback, run_cancellable


class CancellingFeedback(NullFeedback):
    def set_progress(self, fraction):
        raise Cancelled


def test_run_cancellable_does_not_wait_after_cancellation():
    release = Event()
    finished = Event()

    def wait_for_release():
        release.wait(30)
        finished.set()

    with pytest.raises(Cancelled):
        run_cancellable(wait_for_release, CancellingFeedback())
    assert not finished.is_set()
    release.set()


def test_run_cancellable_propagates_result_and_error():
    def raise_error():
        raise InputError("No.")

    assert run_cancellable(lambda: 6 * 7, NULL_FEEDBACK) == 42
    with pytest.raises(InputError, match="No"):
        run_cancellable(raise_error, NULL_FEEDBACK)
