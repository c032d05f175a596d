"""Rules that pair two lists of station names, each applied only where the pairing is one-to-one.

The rules are cumulative: each reduces a name to a coarser key than the previous one. Two names are paired by
the first rule under which they share a key that no other name on either side has, unless the parts that were
removed contradict each other.
"""

from __future__ import annotations

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ..feedback import NULL_FEEDBACK, Feedback

WORDS_PATH = Path(__file__).parents[2] / "resources" / "station_words.csv"

ZEROS = "leading zeros"
ACCENTS = "accents"
PUNCTUATION = "punctuation"
ABBREVIATION = "abbreviation"
NUMBERING = "numbering"
AFFIX = "prefix or suffix"
BRACKETS = "brackets"
RULES = (ZEROS, ACCENTS, PUNCTUATION, ABBREVIATION, NUMBERING, AFFIX, BRACKETS)

MIN_SHARED_FRACTION = 0.8  # of one side's names, for an affix or a numbering to count as shared
MIN_SHARED_COUNT = 4
MAX_GROUP_SIZE = 20  # of names that differ only in brackets, which are compared pair by pair
MAX_ABBREVIATED_LENGTH = 3  # of a qualifier that stands for a longer one, as `B` for `Bak`

Tokens = tuple[str, ...]

_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, kana, Han, Hangul
_LETTER = r"[^\W\d_]"
_MARKS = "\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"  # vowel signs, which `\w` does not match
_TOKEN = re.compile(rf"^-\d+$|\d+|[{_UNSPACED_SCRIPTS}]|(?:[^\W\d_{_UNSPACED_SCRIPTS}]|[{_MARKS}])+|\+")
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED_SCRIPTS}]")
_HAS_LETTER = re.compile(_LETTER)
_LEADING_ZEROS = re.compile(r"(?<!\d)(?<!\d[.,])0+(?=\d)")
_DECIMAL = re.compile(r"\d+\.\d+")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_BRACKETED = re.compile(r"[(\[【]([^()\[\]【】]*)(?:[)\]】]|$)")
_TAG = re.compile(r"[a-z].* (?![IVX]+$)([A-Z][A-Za-z]{0,2}[A-Z])$")
_SEPARATED_NUMBER = re.compile(rf"^(\d+) ?[-–—.:_)] ?(?={_LETTER})")
_SHARED_NUMBERS = (
    re.compile(r"^((?:[a-z]{1,3}-?)?\d+[a-z]?)[-–—.:_) ]+(?=\w)"),
    re.compile(rf"^(\d+)(?={_LETTER})"),
    re.compile(r"(?<=\S)[-–—:_# ]+([a-z]{0,3}\d+)$"),
)
# Only the generic combining accents are removed: the marks of Indic scripts and kana distinguish words.
_ACCENT_TABLE = dict.fromkeys(range(0x300, 0x370), "") | {
    ord(letter): replacement
    for letter, replacement in zip("øłđðıħæœ", ("o", "l", "d", "d", "i", "h", "ae", "oe"), strict=True)
}
_APOSTROPHES = re.compile("['’‘`ʼ]")


@dataclass(frozen=True)
class Vocabulary:
    abbreviations: dict[str, str]
    directions: frozenset[str]  # in their abbreviated form
    endings: dict[str, str]  # of compound words
    prefixes: tuple[Tokens, ...]  # words for "station", longest first
    suffixes: tuple[Tokens, ...]


class ParsedName(NamedTuple):
    """A name with its numbering, affixes and brackets separated from its body."""

    body: Tokens
    qualifier: Tokens  # the text in brackets, or a tag
    number: str
    prefix: Tokens
    suffix: Tokens


@cache
def load_vocabulary() -> Vocabulary:
    words: dict[str, dict[str, str]] = {}
    with WORDS_PATH.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            words.setdefault(row["kind"], {})[row["word"]] = row["replacement"]
    abbreviations = words["abbreviation"] | words["direction"]

    def parse_phrases(kind: str) -> tuple[Tokens, ...]:
        phrases = (tuple(abbreviations.get(token, token) for token in tokenize(text)) for text in words[kind])
        return tuple(sorted(phrases, key=len, reverse=True))

    directions = frozenset(words["direction"].values())
    return Vocabulary(
        abbreviations, directions, words["ending"], parse_phrases("prefix"), parse_phrases("suffix")
    )


def fold_case(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name.replace("´", "'")).casefold().split())


def strip_zeros(text: str) -> str:
    """Remove the zeros that are lost when a code is stored as a number."""
    if _DECIMAL.fullmatch(text):
        text = text.rstrip("0").rstrip(".")
    return _LEADING_ZEROS.sub("", text) if "0" in text else text


def strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).translate(_ACCENT_TABLE))


def tokenize(text: str) -> Tokens:
    """Split into words and numbers. In a script without spaces, each character is a token."""
    return tuple(_TOKEN.findall(_APOSTROPHES.sub("", text)))


def is_unspaced(tokens: Tokens) -> bool:
    """Return whether most `tokens` are characters of a script without spaces, and not words."""
    return 2 * len(_UNSPACED_CHARACTER.findall("".join(tokens))) > len(tokens)


def abbreviate(text: str) -> Tokens:
    """Tokenize `text`, and replace each word by its standard abbreviation."""
    return tuple(filter(None, map(_abbreviate_word, tokenize(_ORDINAL.sub("", text)))))


def _abbreviate_word(word: str) -> str:
    vocabulary = load_vocabulary()
    if word in vocabulary.abbreviations:
        return vocabulary.abbreviations[word]
    for ending, replacement in vocabulary.endings.items():
        if word.endswith(ending):
            return word.removesuffix(ending) + replacement
    return word


def _join_tokens(tokens: Tokens) -> str:
    """Join without spaces, except that adjacent numbers stay apart: `1-23` is not `12-3`."""
    key = ""
    for token in tokens:
        key += f" {token}" if token.isdecimal() and key[-1:].isdecimal() else token
    return key


class NameIndex:
    """One side's distinct names, and their keys under each rule, computed on first use."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._rows_by_rule: dict[str, dict[str, list[int]]] = {}

    def group_rows(self, rule: str) -> dict[str, list[int]]:
        """Return the indices of the names that have each key under `rule`."""
        if rule not in self._rows_by_rule:
            groups: dict[str, list[int]] = {}
            for row, key in enumerate(self._compute_keys(rule)):
                if key:
                    groups.setdefault(key, []).append(row)
            self._rows_by_rule[rule] = groups
        return self._rows_by_rule[rule]

    @cached_property
    def unpadded(self) -> list[str]:
        return [strip_zeros(fold_case(name)) for name in self.names]

    @cached_property
    def unaccented(self) -> list[str]:
        return list(map(strip_accents, self.unpadded))

    @cached_property
    def tokens(self) -> list[Tokens]:
        return list(map(abbreviate, self.unaccented))

    @cached_property
    def unnumbered(self) -> list[tuple[str, str]]:
        """Each name's number, if any, and its remaining text."""
        for pattern in _SHARED_NUMBERS:
            parts = [_split_number(text, pattern) for text in self.unaccented]
            # Where few distinct texts remain, as of `Stop 1` and `Stop 2`, the numbers identify the stations.
            if _is_shared(len({text for number, text in parts if number}), len(parts)):
                return parts
        return [_split_number(text, _SEPARATED_NUMBER) for text in self.unaccented]

    @cached_property
    def unnumbered_tokens(self) -> list[Tokens]:
        pairs = zip(self.unnumbered, self.tokens, strict=True)
        return [abbreviate(text) if number else tokens for (number, text), tokens in pairs]

    @cached_property
    def parsed(self) -> list[ParsedName]:
        vocabulary = load_vocabulary()
        tags = _find_tags(self.names)
        parts = [
            _split_qualifier(text, tokens, tag)
            for (_, text), tokens, tag in zip(self.unnumbered, self.unnumbered_tokens, tags, strict=True)
        ]
        bodies = [_strip_station_words(body, vocabulary) for body, _ in parts]
        shared_prefix = _find_shared_prefix(bodies)
        shared_suffix = _find_shared_prefix([body[::-1] for body in bodies])[::-1]
        names = []
        for body, (_, qualifier), (number, _) in zip(bodies, parts, self.unnumbered, strict=True):
            prefix = shared_prefix if _has_prefix(body, shared_prefix) else ()
            remainder = body[len(prefix) :]
            suffix = shared_suffix if _has_suffix(remainder, shared_suffix) else ()
            remainder = remainder[: len(remainder) - len(suffix)]
            names.append(ParsedName(remainder, qualifier, number, prefix, suffix))
        return names

    def _compute_keys(self, rule: str) -> Iterable[str]:
        if rule == ZEROS:
            return (text.replace(" ", "") for text in self.unpadded)
        if rule == ACCENTS:
            return (text.replace(" ", "") for text in self.unaccented)
        if rule == PUNCTUATION:
            return (_join_tokens(tokenize(text)) for text in self.unaccented)
        if rule == ABBREVIATION:
            return map(_join_tokens, self.tokens)
        if rule == NUMBERING:
            return map(_join_tokens, self.unnumbered_tokens)
        if rule == AFFIX:
            return (_join_tokens(name.body + name.qualifier) for name in self.parsed)
        return (_join_tokens(name.body) for name in self.parsed)


def pair_by_rules(
    table: NameIndex,
    layer: NameIndex,
    known_pairs: dict[str, str],
    feedback: Feedback = NULL_FEEDBACK,
) -> dict[str, tuple[str, str]]:
    """Return the layer name and the rule for each table name that a rule pairs.

    A name in `known_pairs`, which maps table names to layer names, is not paired again. It still counts
    against a pairing being one-to-one.
    """
    open_rows = {row for row, name in enumerate(table.names) if name not in known_pairs}
    paired_names = set(known_pairs.values())
    open_layer_rows = {row for row, name in enumerate(layer.names) if name not in paired_names}
    pairs = {}
    for rule in RULES:
        if not open_rows or not open_layer_rows:
            break
        feedback.check_cancelled()
        layer_groups = layer.group_rows(rule)
        for key, rows in table.group_rows(rule).items():
            if key not in layer_groups or open_rows.isdisjoint(rows):
                continue
            for row, layer_row in _pair_group(rule, table, rows, layer, layer_groups[key]):
                if row in open_rows and layer_row in open_layer_rows:
                    pairs[table.names[row]] = (layer.names[layer_row], rule)
                    open_rows.remove(row)
                    open_layer_rows.remove(layer_row)
    return pairs


def _pair_group(
    rule: str, table: NameIndex, rows: list[int], layer: NameIndex, layer_rows: list[int]
) -> list[tuple[int, int]]:
    """Return the one-to-one pairs among names that share a key."""
    if max(len(rows), len(layer_rows)) > (MAX_GROUP_SIZE if rule == BRACKETS else 1):
        return []
    pairs = [(row, layer_row) for row in rows for layer_row in layer_rows]
    if rule not in (NUMBERING, AFFIX, BRACKETS):
        return pairs
    pairs = [pair for pair in pairs if _is_compatible(table.parsed[pair[0]], layer.parsed[pair[1]], rule)]
    row_counts = Counter(row for row, _ in pairs)
    layer_counts = Counter(layer_row for _, layer_row in pairs)
    return [(row, layer_row) for row, layer_row in pairs if row_counts[row] == layer_counts[layer_row] == 1]


def _is_compatible(first: ParsedName, second: ParsedName, rule: str) -> bool:
    """A part that `rule` ignores must be absent from one name, or agree in both."""
    if first.number and second.number and first.number != second.number:
        return False
    if rule == NUMBERING:
        return True
    if first.prefix and second.prefix and first.prefix != second.prefix:
        return False
    if first.suffix and second.suffix and first.suffix != second.suffix:
        return False
    if rule == AFFIX or not first.qualifier or not second.qualifier:
        return True
    short, long = sorted(("".join(first.qualifier), "".join(second.qualifier)), key=len)
    if short == long:
        return first.qualifier == second.qualifier or short.isalpha()
    directions = load_vocabulary().directions
    is_abbreviation = len(short) <= MAX_ABBREVIATED_LENGTH and long.isalpha() and long.startswith(short)
    return is_abbreviation and short not in directions and long not in directions


def _is_shared(count: int, name_count: int) -> bool:
    return count >= MIN_SHARED_COUNT and count > MIN_SHARED_FRACTION * name_count


def _split_number(text: str, pattern: re.Pattern[str]) -> tuple[str, str]:
    match = pattern.search(text)
    if match is None or _ORDINAL.match(text, match.end(1)):
        return "", text
    remainder = text[: match.start()] + text[match.end() :]
    return (match[1], remainder) if _HAS_LETTER.search(remainder) else ("", text)


def _find_tags(names: Sequence[str]) -> list[str]:
    """Return each name's final initials, such as those of an operator, if several names have them."""
    matches = [_TAG.search(name) for name in names]
    tags = [match[1].lower() if match else "" for match in matches]
    counts = Counter(tags)
    stems = [name[: len(name) - len(tag)] for name, tag in zip(names, tags, strict=True)]
    tagged_stems = {
        stem for stem, tag in zip(stems, tags, strict=True) if tag and counts[tag] >= MIN_SHARED_COUNT
    }
    # A rare tag on the same stem marks a rival, which must count against a one-to-one pairing.
    return [tag if stem in tagged_stems else "" for stem, tag in zip(stems, tags, strict=True)]


def _split_qualifier(text: str, tokens: Tokens, tag: str) -> tuple[Tokens, Tokens]:
    """Return the body, and the tag or the text in brackets. `tokens` are those of the whole `text`."""
    if tag and tokens[-1:] == (tag,):
        text = f"{text.removesuffix(tag)}({tag})"
    qualifiers = _BRACKETED.findall(text)
    body = abbreviate(_BRACKETED.sub(" ", text)) if qualifiers else ()
    return (body, abbreviate(" ".join(qualifiers))) if body else (tokens, ())


def _has_prefix(tokens: Tokens, prefix: Tokens) -> bool:
    return len(tokens) > len(prefix) and tokens[: len(prefix)] == prefix


def _has_suffix(tokens: Tokens, suffix: Tokens) -> bool:
    return len(tokens) > len(suffix) and tokens[len(tokens) - len(suffix) :] == suffix


def _strip_station_words(tokens: Tokens, vocabulary: Vocabulary) -> Tokens:
    for prefix in vocabulary.prefixes:
        if tokens and tokens[0] == prefix[0] and _has_prefix(tokens, prefix):
            return _strip_station_words(tokens[len(prefix) :], vocabulary)
    for suffix in vocabulary.suffixes:
        if tokens and tokens[-1] == suffix[-1] and _has_suffix(tokens, suffix):
            return _strip_station_words(tokens[: -len(suffix)], vocabulary)
    return tokens


def _find_shared_prefix(names: Sequence[Tokens]) -> Tokens:
    """Return the longest run of leading tokens that is shared, and is not the whole of a name."""
    prefix: Tokens = ()
    while True:
        length = len(prefix) + 1
        counts = Counter(tokens[:length] for tokens in names if len(tokens) > length)
        if not counts or not _is_shared(max(counts.values()), len(names)):
            return prefix
        prefix = counts.most_common(1)[0][0]
