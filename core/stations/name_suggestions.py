"""Ranking of a layer's station names by their similarity to a name that no rule has matched."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from .name_rules import NameIndex, Tokens, is_unspaced

MIN_SCORE = 0.4
MAX_SCORE = 0.99
SHORTLIST_SIZE = 12  # names retrieved by shared n-grams, which are then scored in full
MAX_TOKENS = 16  # of a name, which bounds the quadratic cost of scoring
MAX_KEY_LENGTH = 80
MAX_ACRONYM_LENGTH = 4
MIN_TOKEN_SIMILARITY = 0.7
ABBREVIATION_SIMILARITY = 0.9
NUMBER_CONFLICT_FACTOR = 0.7
MATCHED_FACTOR = 0.85  # for a station that another name already has


class Suggestion(NamedTuple):
    name: str
    score: float  # from 0 to 1; a ranking, not a probability


class NameSuggester:
    """An inverted index of character n-grams and acronyms, so that a query does not scan every name."""

    def __init__(self, layer: NameIndex, matched_names: Collection[str]) -> None:
        self._names = layer.names
        self._matched_names = matched_names
        self._tokens = [(name.body + name.qualifier)[:MAX_TOKENS] for name in layer.parsed]
        self._token_counts = Counter(token for tokens in self._tokens for token in set(tokens))
        self._postings: dict[str, list[int]] = {}
        self._posting_arrays: dict[str, np.ndarray] = {}
        for row, tokens in enumerate(self._tokens):
            for term in _list_terms(tokens):
                self._postings.setdefault(term, []).append(row)
        # Ties go to the shorter name, and then to the earlier one.
        self._tie_breaks = np.array([len("".join(tokens)) for tokens in self._tokens]) * 1e-3

    def rank(self, tokens: Tokens, max_count: int, own_match: str | None = None) -> list[Suggestion]:
        """Return up to `max_count` names for the query `tokens`, best first. `own_match` is not penalised."""
        tokens = tokens[:MAX_TOKENS]
        suggestions = []
        for row in self._retrieve_rows(tokens):
            score = min(self._compute_score(tokens, self._tokens[row]), MAX_SCORE)
            if self._names[row] in self._matched_names and self._names[row] != own_match:
                score *= MATCHED_FACTOR
            if score >= MIN_SCORE:
                suggestions.append(Suggestion(self._names[row], round(score, 2)))
        return sorted(suggestions, key=lambda suggestion: (-suggestion.score, suggestion.name))[:max_count]

    def _retrieve_rows(self, tokens: Tokens) -> Iterable[int]:
        weights = np.zeros(len(self._names))
        for term in sorted(_list_terms(tokens) & self._postings.keys()):
            if term not in self._posting_arrays:
                self._posting_arrays[term] = np.array(self._postings[term])
            rows = self._posting_arrays[term]
            weights[rows] += math.log1p(len(self._names) / len(rows))
        rows = np.flatnonzero(weights)
        costs = self._tie_breaks[rows] - weights[rows]
        if len(rows) > SHORTLIST_SIZE:
            is_near = costs <= np.partition(costs, SHORTLIST_SIZE)[SHORTLIST_SIZE]
            rows, costs = rows[is_near], costs[is_near]
        return rows[np.argsort(costs, kind="stable")[:SHORTLIST_SIZE]].tolist()

    def _compute_score(self, query: Tokens, candidate: Tokens) -> float:
        """The better of the similarity of the spellings and the weighted overlap of the words."""
        score = _compare_spellings("".join(query), "".join(candidate)) ** 2
        if not is_unspaced(query):
            score = max(score, self._compute_overlap(query, candidate))
        query_numbers = "".join(filter(str.isdecimal, query))
        candidate_numbers = "".join(filter(str.isdecimal, candidate))
        is_conflict = query_numbers and candidate_numbers and query_numbers != candidate_numbers
        return score * NUMBER_CONFLICT_FACTOR if is_conflict else score

    def _compute_overlap(self, query: Tokens, candidate: Tokens) -> float:
        query_similarities, candidate_similarities = _align_tokens(query, candidate)
        low, high = sorted(
            (
                self._compute_coverage(query, query_similarities),
                self._compute_coverage(candidate, candidate_similarities),
            )
        )
        # One name is often a shortened form of the other, so the better covered of the two counts most.
        return 0.7 * high + 0.3 * low

    def _compute_coverage(self, tokens: Tokens, similarities: list[float]) -> float:
        """Weight each token by its inverse document frequency, so that `road` counts for little."""
        weights = [math.log1p(len(self._names) / max(self._token_counts[token], 1)) for token in tokens]
        covered = sum(weight * similarity for weight, similarity in zip(weights, similarities, strict=True))
        return covered / sum(weights)


def _list_terms(tokens: Tokens) -> set[str]:
    """Return the trigrams of the joined name, its tokens, and the acronyms of its leading words."""
    key = f" {''.join(tokens)[:MAX_KEY_LENGTH]} "
    terms = {key[start : start + 3] for start in range(len(key) - 2)}
    terms.update(f"={token}" for token in tokens)
    initials = "".join(token[0] for token in tokens)
    terms.update(f"={initials[:length]}" for length in range(2, min(len(tokens), MAX_ACRONYM_LENGTH) + 1))
    return terms


def _compare_spellings(first: str, second: str) -> float:
    return SequenceMatcher(None, first[:MAX_KEY_LENGTH], second[:MAX_KEY_LENGTH], autojunk=False).ratio()


def _compare_tokens(first: str, second: str) -> float:
    if first == second:
        return 1
    short, long = sorted((first, second), key=len)
    if short.isdecimal() or first[0] != second[0]:
        return 0
    similarity = _compare_spellings(first, second)
    if long.startswith(short):
        return max(similarity, MIN_TOKEN_SIMILARITY if len(short) > 1 else 0)
    return similarity if similarity >= MIN_TOKEN_SIMILARITY else 0


def _align_tokens(first: Tokens, second: Tokens) -> tuple[list[float], list[float]]:
    """Return the similarity of each token of each name to its best counterpart in the other."""
    matrix = [[_compare_tokens(token, other) for other in second] for token in first]
    first_similarities = [max(row) for row in matrix]
    second_similarities = [max(column) for column in zip(*matrix, strict=True)]
    _align_acronyms(first, first_similarities, second, second_similarities)
    _align_acronyms(second, second_similarities, first, first_similarities)
    return first_similarities, second_similarities


def _align_acronyms(
    tokens: Tokens, similarities: list[float], words: Tokens, word_similarities: list[float]
) -> None:
    """Raise both similarities where a token, or a run of single letters, spells the initials of `words`."""
    initials = "".join(word[0] for word in words)
    runs = [range(index, index + 1) for index in range(len(tokens))]
    letter_count = next((index for index, token in enumerate(tokens) if len(token) > 1), len(tokens))
    for run in [*runs, range(letter_count)]:
        acronym = "".join(tokens[index] for index in run)
        start = initials.find(acronym)
        if not (2 <= len(acronym) <= MAX_ACRONYM_LENGTH and acronym.isalpha() and start >= 0):
            continue
        for index in run:
            similarities[index] = max(similarities[index], ABBREVIATION_SIMILARITY)
        for index in range(start, start + len(acronym)):
            word_similarities[index] = max(word_similarities[index], ABBREVIATION_SIMILARITY)
