"""Passing core's progress and messages, and the libraries' warnings, to Processing."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from qgis.core import Qgis, QgsMessageLog, QgsProcessingFeedback

from ..core.exceptions import Cancelled, replace_parameter_names
from ..core.feedback import Feedback

DEVELOPER_WARNINGS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)


@dataclass(frozen=True)
class ProcessingFeedback(Feedback):
    target: QgsProcessingFeedback
    argument_labels: Mapping[str, str]

    def info(self, message: str) -> None:
        self.target.pushInfo(replace_parameter_names(message, self.argument_labels))

    def warn(self, message: str) -> None:
        self.target.pushWarning(replace_parameter_names(message, self.argument_labels))

    def set_progress(self, fraction: float) -> None:
        if self.target.isCanceled():
            raise Cancelled
        if 100 * fraction > self.target.progress():
            self.target.setProgress(100 * fraction)


@dataclass
class _WarningLog:
    feedback: QgsProcessingFeedback
    logged_messages: set[str] = field(default_factory=set)


# Python's warning hook is global, so runs that overlap share one, and the last to end removes it.
_logs_by_thread: dict[int, _WarningLog] = {}
_hook = ExitStack()
_lock = threading.Lock()


@contextmanager
def redirect_warnings(feedback: QgsProcessingFeedback) -> Iterator[None]:
    """Send warnings to the log. They would otherwise go to stderr, which QGIS on Windows does not have."""
    with _lock:
        if not _logs_by_thread:
            _hook.enter_context(warnings.catch_warnings())
            warnings.showwarning = _log_warning
        _logs_by_thread[threading.get_ident()] = _WarningLog(feedback)
    try:
        yield
    finally:
        with _lock:
            del _logs_by_thread[threading.get_ident()]
            if not _logs_by_thread:
                _hook.close()


def _log_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    """Log each distinct warning once. Those meant for developers go to QGIS's Log Messages panel instead."""
    text = f"{category.__name__}: {message}"
    thread_log = _logs_by_thread.get(threading.get_ident())
    for log in [thread_log] if thread_log else list(_logs_by_thread.values()):
        if text in log.logged_messages:
            continue
        log.logged_messages.add(text)
        if issubclass(category, DEVELOPER_WARNINGS):
            QgsMessageLog.logMessage(text, "TapAtlas", Qgis.MessageLevel.Info, notifyUser=False)
        else:
            log.feedback.pushWarning(text)
