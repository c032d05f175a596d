"""A user's decisions on the names of a matching, and the alias table that records them."""

from __future__ import annotations

from functools import cached_property

import pandas as pd

from ..aliases import ALIAS, EXCLUDED
from ..columns import normalize_name
from .matching import MAX_SUGGESTED_NAMES, Matching

MIN_CLEAR_SCORE = 0.75
MIN_CLEAR_MARGIN = 0.1  # over the name's next station, and over the station's next name


class MatchDecisions:
    """Overlays decisions on a `Matching`. A decision also covers the name's variants in case and spacing."""

    def __init__(self, matching: Matching) -> None:
        self.matching = matching
        self.targets: dict[str, str | None] = {}  # None excludes the name
        names = matching.names
        self._matches = {name: None if pd.isna(match) else match for name, match in names["match"].items()}
        self._open_names = set(matching.open_names.index)
        self.shares: dict[str, float] = (names["riders"] / (names["riders"].sum() or 1)).to_dict()

    @property
    def matched_share(self) -> float:
        return sum(share for name, share in self.shares.items() if self.get_match(name))

    @property
    def open_count(self) -> int:
        return len(self._open_names - self.targets.keys())

    def is_open(self, name: str) -> bool:
        return name in self._open_names and name not in self.targets

    def get_match(self, name: str) -> str | None:
        return self.targets.get(name, self._matches[name])

    def get_variants(self, name: str) -> list[str]:
        return self.matching.resolver.fare_names.variants[normalize_name(name)]

    def group_names_by_match(self) -> dict[str, list[str]]:
        """Return the names that each station has, by the station's case-folded label."""
        groups: dict[str, list[str]] = {}
        for name in self._matches:
            if match := self.get_match(name):
                groups.setdefault(match.casefold(), []).append(name)
        return groups

    def list_clear_suggestions(self) -> dict[str, str]:
        """Return the suggestions that have no rival, for undecided names and stations without fare data."""
        used_labels = self.group_names_by_match()
        return {
            name: label
            for name, label in self._unrivalled_suggestions.items()
            if self.is_open(name) and label.casefold() not in used_labels
        }

    @cached_property
    def _unrivalled_suggestions(self) -> dict[str, str]:
        names = self.matching.open_names.index[:MAX_SUGGESTED_NAMES]
        rankings = {name: self.matching.suggest_matches(name, 2) for name in names}
        scores_by_label: dict[str, list[float]] = {}
        for ranking in rankings.values():
            for label, score in ranking:
                scores_by_label.setdefault(label, []).append(score)
        suggestions = {}
        for name, ranking in rankings.items():
            if ranking and ranking[0].score >= MIN_CLEAR_SCORE:
                label, score = ranking[0]
                scores = [*scores_by_label[label], *(other.score for other in ranking[1:])]
                if sum(other > score - MIN_CLEAR_MARGIN for other in scores) == 1:
                    suggestions[name] = label
        return suggestions

    def set_match(self, name: str, target: str | None) -> None:
        self.targets.update(dict.fromkeys(self.get_variants(name), target))

    def reset_match(self, name: str) -> None:
        for variant in self.get_variants(name):
            self.targets.pop(variant, None)

    def build_alias_table(self) -> pd.DataFrame:
        """Return the run's aliases with the decisions applied: `station`, `match` and `method`."""
        decided_keys = set(map(normalize_name, self.targets))
        earlier = self.matching.resolver.fare_names.aliases
        aliases = {
            name: target for name, target in earlier.items() if normalize_name(name) not in decided_keys
        }
        rows = [
            (name, target, ALIAS if target else EXCLUDED) for name, target in (aliases | self.targets).items()
        ]
        return pd.DataFrame(rows, columns=["station", "match", "method"], dtype=object)
