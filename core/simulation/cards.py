"""The cards of a simulated city, with the ground truth about their holders.

Cards are generated in batches that depend only on the seed, so at most a few batches are in memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..options import check_range
from . import limits
from .city import City
from .days import Calendar, compute_tour_probabilities
from .demand import ACTIVITY_END, HOME_END, PATTERNS, TOUR_NAMES, TOURS
from .randomness import CategoricalSampler, create_rng

CARDS_PER_BATCH = 500_000
MAX_CACHED_BATCHES = 16
FIRST_CARD_ID = 10_000_000
RIDER_TYPES = ("regular", "occasional", "visitor")
VISITOR = RIDER_TYPES.index("visitor")
RELATIVE_FREQUENCIES = np.array([1, 0.2, 0], dtype=np.float32)  # by rider type


@dataclass(frozen=True)
class Riders:
    """The settings of the card population. Every card travels at least once in each of its periods."""

    cards: int = 5000  # in each period
    patterns: int = 5  # taken in the order of `demand.PATTERNS`
    occasional: float = 0.35  # the fraction that follow their pattern a fifth as often
    visitors: float = 0.35  # the fraction that travel on one day only
    spread: float = 0.35  # the sigma of the log-normal noise on each card's frequency
    turnover: float = 0.3  # the fraction of regular and occasional cards replaced between periods
    switching: float = 0.0  # the fraction of retained cards that change to the next pattern

    def __post_init__(self) -> None:
        check_range("cards", self.cards, *limits.CARD_RANGE)
        check_range("patterns", self.patterns, *limits.PATTERN_RANGE)
        for name in ("occasional", "visitors", "turnover", "switching"):
            check_range(name, getattr(self, name), 0, 1)
        total = self.occasional + self.visitors
        if total > 1:
            raise InputError(f"`occasional` and `visitors` must sum to at most 1; got {total:g}.")


@dataclass(frozen=True, eq=False)
class CardBatch:
    """One batch in one period. Each attribute has one value for each card."""

    card_id: np.ndarray
    rider_type: np.ndarray
    pattern: np.ndarray
    frequency: np.ndarray  # the factor on the pattern's daily probability
    deviation_probability: np.ndarray  # of a destination other than `activity_station`
    home_station: np.ndarray
    activity_station: np.ndarray
    guaranteed_day: np.ndarray  # the index of a day of the period on which the card travels


class Population:
    """Generates the card batches of a city on demand."""

    def __init__(self, city: City, calendar: Calendar, riders: Riders) -> None:
        self.city = city
        self.calendar = calendar
        self.riders = riders
        self.batch_count = ceil(riders.cards / CARDS_PER_BATCH)
        self.get_batch = lru_cache(MAX_CACHED_BATCHES)(self._generate_batch)

        regular_share = max(1 - riders.occasional - riders.visitors, 0)
        self._type_sampler = CategoricalSampler(
            np.array([[regular_share, riders.occasional, riders.visitors]])
        )
        self._pattern_sampler = CategoricalSampler(_compute_tour_shares(city, riders.patterns)[None])
        self._day_samplers = [
            CategoricalSampler(
                np.array([compute_tour_probabilities(city, calendar, date) for date in dates]).T
            )
            for dates in calendar.periods
        ]
        demand = city.demand.transpose(1, 2, 0).copy()  # by end, tour and station
        demand[HOME_END, len(PATTERNS) :] = demand[HOME_END].sum(axis=0)  # special tours start at any home
        # For each end: one distribution for each tour, and then one for each tour's visitors.
        self._station_samplers = [
            CategoricalSampler(np.concatenate([end_demand, end_demand * city.visitor_weights]))
            for end_demand in demand
        ]

    def sample_stations(
        self, end: int, rider_type: np.ndarray | int, pattern: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return a station index at `end` for each element of `pattern`."""
        visitor_offset = (rider_type == VISITOR) * np.int8(len(TOURS))
        return self._station_samplers[end].sample(pattern + visitor_offset, rng)

    def iter_ground_truth(self) -> Iterator[pd.DataFrame]:
        """Yield a frame for each period and batch, with a row for each card."""
        station_names = pd.Index(self.city.stations["station"], dtype=object)
        for period, dates in enumerate(self.calendar.periods):
            for batch_index in range(self.batch_count):
                batch = self.get_batch(batch_index, period)
                yield pd.DataFrame(
                    {
                        "card": batch.card_id,
                        "period": dates[0],
                        "pattern": pd.Categorical.from_codes(batch.pattern, TOUR_NAMES),
                        "rider": pd.Categorical.from_codes(batch.rider_type, RIDER_TYPES),
                        "home": pd.Categorical.from_codes(batch.home_station, station_names),
                    }
                )

    def _generate_batch(self, batch_index: int, period: int) -> CardBatch:
        riders = self.riders
        first_index = batch_index * CARDS_PER_BATCH
        card_count = min(CARDS_PER_BATCH, riders.cards - first_index)
        rng = create_rng(self.city.seed, "cards", batch_index, period)
        previous = self.get_batch(batch_index, period - 1) if period else None
        distributions = np.zeros(card_count, dtype=np.int8)

        def sample_uniform() -> np.ndarray:
            return rng.random(card_count, dtype=np.float32)

        rider_type = previous.rider_type if previous else self._type_sampler.sample(distributions, rng)
        card_id = FIRST_CARD_ID + period * riders.cards + first_index + np.arange(card_count)
        pattern = self._pattern_sampler.sample(distributions, rng)
        frequency_noise = np.exp(riders.spread * rng.standard_normal(card_count, dtype=np.float32))
        frequency = RELATIVE_FREQUENCIES[rider_type] * frequency_noise
        deviation_probability = sample_uniform() ** 3
        home_station = self.sample_stations(HOME_END, rider_type, pattern, rng)
        activity_station = self.sample_stations(ACTIVITY_END, rider_type, pattern, rng)
        if previous:
            is_retained = (sample_uniform() >= riders.turnover) & (rider_type != VISITOR)
            np.copyto(card_id, previous.card_id, where=is_retained)
            np.copyto(pattern, previous.pattern, where=is_retained)
            np.copyto(frequency, previous.frequency, where=is_retained)
            np.copyto(deviation_probability, previous.deviation_probability, where=is_retained)
            np.copyto(home_station, previous.home_station, where=is_retained)
            np.copyto(activity_station, previous.activity_station, where=is_retained)
            is_switching = is_retained & (sample_uniform() < riders.switching) & (pattern < len(PATTERNS))
            pattern[is_switching] = (pattern[is_switching] + 1) % riders.patterns
            activity_station[is_switching] = self.sample_stations(
                ACTIVITY_END, rider_type[is_switching], pattern[is_switching], rng
            )
        return CardBatch(
            card_id=card_id,
            rider_type=rider_type,
            pattern=pattern,
            frequency=frequency,
            deviation_probability=deviation_probability,
            home_station=home_station,
            activity_station=activity_station,
            guaranteed_day=self._day_samplers[period].sample(pattern, rng),
        )


def _compute_tour_shares(city: City, pattern_count: int) -> np.ndarray:
    """Return the weight of each tour among the cards. Special tours get their stations' share of demand."""
    shares = np.array([tour.share for tour in TOURS])
    shares[pattern_count:] = 0
    shares /= shares.sum()
    special_demand = city.demand[:, ACTIVITY_END, len(PATTERNS) :].sum(axis=0)
    shares[len(PATTERNS) :] = special_demand / (city.demand.sum() / 2)
    return shares
