"""The encodings that could have produced some bytes."""

from __future__ import annotations

import codecs
import json
import re
from pathlib import Path

from ...exceptions import InputError
from .table import NotFareDataError

DEFAULT_ENCODING = "cp1252"
MAX_CHAOS = 10.0  # tables score badly beside prose, so no encoding is excluded by its score alone
# For each legacy encoding, the non-ASCII letters of the languages that use it.
ALPHABETS: dict[str, list[str]] = json.loads(
    (Path(__file__).parents[3] / "resources" / "encoding_alphabets.json").read_text(encoding="utf-8")
)
_LATIN_ENCODINGS = ("cp1250", "cp1254", "cp1257")
# The byte pairs of the frequently used characters. Text in another encoding decodes to many others.
_COMMON_BYTES = {
    "cp949": rb"[\xb0-\xc8][\xa1-\xfe]",
    "gb18030": rb"[\xb0-\xd7][\xa1-\xfe]",
    "cp950": rb"[\xa4-\xc6].",
    "cp932": rb"[\x81-\x98].",
}
_NEUTRAL_CHARACTERS = re.compile(r"[\x00-\x7f\u00a0·°«»´–—‘’“”„…€№\u3000-\u3004\u3008-\u3011\uff01-\uff5e]")


def detect_encodings(name: str, sample: bytes, preferred: str = "") -> list[str]:
    """Return the plausible encodings, best first. Several mean that they decode `sample` differently."""
    if sample.isascii() and b"\0" not in sample:
        return [preferred if preferred in ALPHABETS else "utf-8"]
    from charset_normalizer import from_bytes

    # Only non-ASCII lines tell encodings apart, and UTF-16 shows in its first bytes.
    evidence = b"\n".join([line for line in sample.splitlines() if not line.isascii()][:300])
    if b"\0" in sample[:4]:
        evidence = sample[: min(len(sample), 4000) // 2 * 2]
    candidates = ["utf_8", "utf_16", *ALPHABETS]
    matches = list(from_bytes(evidence, cp_isolation=candidates, threshold=MAX_CHAOS))
    decoded = {encoding: match for match in matches for encoding in match.could_be_from_charset}
    is_binary = sample[:200].count(b"\0") > 20
    if not matches or (is_binary and "utf_16" not in decoded):
        raise NotFareDataError(f"{name} is not text in a common encoding. If it is a table, set `encoding`.")
    # Other text is almost never valid UTF-8, however well it scores as something else.
    for encoding in ("utf_8", "utf_16"):
        if encoding in decoded:
            return [resolve_codec(encoding)]
    if preferred and not preferred.startswith("utf"):
        return [preferred]
    plausible = [encoding for encoding in decoded if _is_one_alphabet(str(decoded[encoding]), encoding)]
    if DEFAULT_ENCODING in plausible:
        return [DEFAULT_ENCODING]
    if not plausible:
        is_western = (
            DEFAULT_ENCODING in decoded and _extract_letters(str(decoded[DEFAULT_ENCODING])).isalpha()
        )
        return [DEFAULT_ENCODING] if is_western else [match.encoding for match in matches]
    best = decoded[plausible[0]]
    if plausible[0] in _LATIN_ENCODINGS:  # Western text in several languages can pass for these
        return [*plausible, DEFAULT_ENCODING]
    return [e for e in plausible if decoded[e].chaos <= best.chaos and decoded[e].coherence >= best.coherence]


def resolve_codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except LookupError:
        raise InputError(f"`encoding` “{encoding}” is not known. Try utf-8, cp1252 or gb18030.") from None


def _extract_letters(text: str) -> str:
    return _NEUTRAL_CHARACTERS.sub("", text)


def _is_one_alphabet(text: str, encoding: str) -> bool:
    letters = _extract_letters(text)
    if pattern := _COMMON_BYTES.get(encoding):
        is_common = [bool(re.fullmatch(pattern, char.encode(encoding, "replace"))) for char in set(letters)]
        if sum(is_common) < 0.85 * len(is_common):
            return False
    if encoding not in (DEFAULT_ENCODING, *_LATIN_ENCODINGS):
        # Western accents decode as letters of another script inside Latin words.
        mixed_count = len(re.findall(r"(?i)[a-z][^\W\da-z_]|[^\W\da-z_][a-z]", text))
        if mixed_count > len(letters) / 3 and not re.search(r"[^\x00-\x7f]{4}", text):
            return False
    elif re.search(r"[^\x00-\x7f\W]{5}", text):  # other scripts decode as long runs of accented letters
        return False
    return bool(pattern) or any(
        re.fullmatch(f"(?i)[{alphabet}]*", letters) for alphabet in ALPHABETS.get(encoding, ())
    )
