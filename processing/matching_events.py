"""Tells the interface how a run matched its stations, so that it can offer the matching dialog."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingAlgorithm, QgsProcessingFeedback

from ..core.stations.match_observer import collect_matchings

if TYPE_CHECKING:
    from ..core.stations.matching import Matching


@dataclass(frozen=True)
class MatchedRun:
    algorithm_id: str
    parameters: dict[str, Any]
    matching: Matching


# Each is called on the thread of the run.
listeners: list[Callable[[MatchedRun], None]] = []


@contextmanager
def publish_matching(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], feedback: QgsProcessingFeedback
) -> Iterator[None]:
    """Publish the block's last matching, also if the block fails. A workflow publishes those of its steps."""
    with collect_matchings() as matchings:
        try:
            yield
        finally:
            if matchings and not feedback.isCanceled():
                for listener in list(listeners):
                    listener(MatchedRun(algorithm.id(), dict(parameters), matchings[-1]))
