"""Row accounting: every row of an import is used, or rejected for a reason."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from ..feedback import Feedback
from ..utils.formatting import format_count, format_list, format_percent, format_quoted_list


class Reason(Enum):
    """Why a row is rejected, in order of precedence."""

    EMPTY = "an empty line"
    DAMAGED = "the line is cut short, or has more cells than the header"
    FILTERED = "left out by the row filter"
    TOTAL = "a total of other rows"
    DIRECTION = "neither an entry nor an exit"
    STATION = "no station"
    DISTANT = "no station near its coordinates"
    DATE_ORDER = "day and month in the other order"
    TIME = "no readable date or time"
    DAY_TYPE = "not a weekday, Saturday, Sunday or weekend"
    OUT_OF_RANGE = "outside the dates asked for"
    STRAY_DATE = "a date far from all others"
    COUNT = "no readable count"
    DUPLICATE = "given again in a later row"
    REPEAT = "the same card at the same gate again"

    @property
    def code(self) -> int:
        """The number that stands for the reason in SQL."""
        return list(Reason).index(self)

    @property
    def is_defect(self) -> bool:
        """False where the rows are left out by design."""
        return self.name not in ("EMPTY", "FILTERED", "TOTAL", "OUT_OF_RANGE", "DUPLICATE", "REPEAT")


@dataclass(frozen=True)
class RejectedRows:
    reason: Reason
    count: int
    locations: Sequence[str]  # of some of them, such as `line 12 of taps.csv`
    values: Sequence[str] = ()  # the directions or day types that were not understood, or the names of totals

    def format_examples(self) -> str:
        if self.values:
            return f"values {format_quoted_list(self.values)}"
        return format_list(self.locations) + (
            ", among others" if 0 < len(self.locations) < self.count else ""
        )

    def format_sentence(self, subject: str) -> str:
        examples = self.format_examples()
        return f"{subject}: {self.reason.value}" + (f" ({examples})." if examples else ".")


@dataclass(frozen=True)
class ImportStatistics:
    used_row_count: int
    rejected_rows: Sequence[RejectedRows]
    # The unusable items of used rows: the exits of trips, or single counts of a wide table.
    rejected_items: Sequence[RejectedRows]
    item_noun: str

    @property
    def rejected_row_count(self) -> int:
        return sum(rejected.count for rejected in self.rejected_rows)

    @property
    def row_count(self) -> int:
        return self.used_row_count + self.rejected_row_count

    def count_rows(self, reason: Reason) -> int:
        return sum(rejected.count for rejected in self.rejected_rows if rejected.reason is reason)

    def describe_rejected_items(self) -> list[str]:
        return [
            items.format_sentence(
                f"In the rows used, {format_count(items.count, self.item_noun)} had to be left out"
            )
            for items in self.rejected_items
        ]

    def log_summary(self, feedback: Feedback) -> None:
        feedback.info(
            f"{format_count(self.row_count, 'row')} read: "
            f"{self.used_row_count:,} used and {self.rejected_row_count:,} set aside."
        )
        for rejected in self.rejected_rows:
            subject = (
                f"{format_count(rejected.count, 'row')} "
                f"({format_percent(rejected.count / self.row_count)}) set aside"
            )
            log = feedback.warn if rejected.reason.is_defect else feedback.info
            log(rejected.format_sentence(subject))
        for sentence in self.describe_rejected_items():
            feedback.warn(sentence)
