"""The trips and taps of a simulated city's cards, generated one block at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..constants import DAY_START_MINUTES
from ..flows import DAY_SECONDS
from .cards import VISITOR, Population, Riders
from .city import City
from .days import Calendar, compute_tour_probabilities, get_fault_minutes
from .demand import ACTIVITY_END, HOME_END, compute_departure_cdf
from .randomness import CategoricalSampler, create_rng

METERS_PER_SECOND = 8.0  # along the straight line between stations
MAX_RIDE_SECONDS = 5400
PLATFORM_SECONDS_RANGE = (120, 480)
MIN_ACTIVITY_SECONDS = 600
STOPOVER_SECONDS_RANGE = (900, 4500)
ONE_WAY_PROBABILITY = 0.08
# The factors on a card's `deviation_probability` for starting away from home, and for a stopover on return.
OTHER_ORIGIN_FACTOR = 0.4
STOPOVER_FACTOR = 0.5
SAMPLE_CARDS = 20_000
DESTINATION_RETRIES = 3


@dataclass(frozen=True)
class Block:
    """The indices of one batch of cards on one service day of one period."""

    period: int
    day: int
    batch: int


class _Trips(NamedTuple):
    """Parallel arrays with one element for each trip. Times are seconds since the service day's start."""

    card_id: np.ndarray
    origin: np.ndarray
    destination: np.ndarray
    entry_seconds: np.ndarray
    exit_seconds: np.ndarray

    def select(self, mask: np.ndarray) -> _Trips:
        return _Trips(*(column[mask] for column in self))


class Travel:
    """Generates the taps of a city on demand. A block depends only on the seed, not on the order of calls.

    Parameters
    ----------
    city : City
    calendar : Calendar
    riders : Riders
        The number of cards, and how they travel.
    """

    def __init__(self, city: City, calendar: Calendar, riders: Riders) -> None:
        self.city = city
        self.calendar = calendar
        self.riders = riders
        self.population = Population(city, calendar, riders)
        self._station_dtype = pd.CategoricalDtype(pd.Index(city.stations["station"], dtype=object))
        hours = DAY_START_MINUTES / 60 + np.arange(DAY_SECONDS + 1) / 3600
        departure_probabilities = np.diff(compute_departure_cdf(hours, city.peak_shift))
        self._outbound_sampler = CategoricalSampler(departure_probabilities[HOME_END])
        self._return_sampler = CategoricalSampler(departure_probabilities[ACTIVITY_END])
        self._x_seconds, self._y_seconds = (city.positions.T / METERS_PER_SECOND).astype(np.float32)

    def __repr__(self) -> str:
        return (
            f"Travel(n_stations={len(self.city.stations)}, n_cards={self.riders.cards}, "
            f"n_days={len(self.calendar.dates)})"
        )

    @classmethod
    def of_about(cls, taps: float, city: City, calendar: Calendar, riders: Riders | None = None) -> Travel:
        """Create a `Travel` with the number of cards that gives `taps` taps, to within a few percent."""
        sample = cls(city, calendar, replace(riders or Riders(), cards=SAMPLE_CARDS))
        tap_count = sum(len(sample.generate_taps(block)) for block in sample.iter_blocks())
        taps_per_card = tap_count / SAMPLE_CARDS
        return cls(city, calendar, replace(sample.riders, cards=max(1, round(taps / taps_per_card))))

    def get_cards(self) -> pd.DataFrame:
        """Return the ground truth: `card`, `period` (its first date), `pattern`, `rider` and `home`."""
        return pd.concat(self.population.iter_ground_truth(), ignore_index=True)

    def iter_blocks(self) -> Iterator[Block]:
        """Yield every block, in order of date."""
        for period, dates in enumerate(self.calendar.periods):
            for day in range(len(dates)):
                for batch in range(self.population.batch_count):
                    yield Block(period, day, batch)

    def all_taps(self) -> pd.DataFrame:
        """Return the taps of all blocks as one frame, which must fit in memory."""
        return pd.concat(map(self.generate_taps, self.iter_blocks()), ignore_index=True)

    def generate_taps(self, block: Block) -> pd.DataFrame:
        """Return the `card`, `station`, `entry` and `time` of the recorded taps, in order of time."""
        trips = self._sample_trips(block)
        stations = np.concatenate([trips.origin, trips.destination])
        seconds = np.concatenate([trips.entry_seconds, trips.exit_seconds])
        rows = _argsort_times(seconds, self._is_recorded(block, stations, seconds))
        return pd.DataFrame(
            {
                "card": trips.card_id.take(rows, mode="wrap"),
                "station": self._to_station_names(stations[rows]),
                "entry": rows < len(trips.card_id),
                "time": self._to_timestamps(block, seconds[rows]),
            },
            copy=False,
        )

    def generate_trips(self, block: Block) -> pd.DataFrame:
        """Return the `card`, `origin`, `destination`, `entry_time` and `exit_time` of the recorded trips."""
        trips = self._sample_trips(block)
        has_entry = self._is_recorded(block, trips.origin, trips.entry_seconds)
        has_exit = self._is_recorded(block, trips.destination, trips.exit_seconds)
        rows = _argsort_times(trips.entry_seconds, has_entry & has_exit)
        return pd.DataFrame(
            {
                "card": trips.card_id[rows],
                "origin": self._to_station_names(trips.origin[rows]),
                "destination": self._to_station_names(trips.destination[rows]),
                "entry_time": self._to_timestamps(block, trips.entry_seconds[rows]),
                "exit_time": self._to_timestamps(block, trips.exit_seconds[rows]),
            },
            copy=False,
        )

    def _sample_trips(self, block: Block) -> _Trips:
        """Sample one tour for each card that travels, and return the trips that end in the service day."""
        date = self._get_date(block)
        cards = self.population.get_batch(block.batch, block.period)
        rng = create_rng(self.city.seed, "trips", date.toordinal(), block.batch)
        tour_probabilities = compute_tour_probabilities(self.city, self.calendar, date).astype(np.float32)
        travel_probabilities = cards.frequency * tour_probabilities[cards.pattern]
        is_traveling = rng.random(len(travel_probabilities), np.float32) < travel_probabilities
        active = np.flatnonzero(is_traveling | (cards.guaranteed_day == block.day))
        card_id = cards.card_id[active]
        pattern = cards.pattern[active]
        deviation_probability = cards.deviation_probability[active]

        def sample_mask(probability: np.ndarray | float) -> np.ndarray:
            return rng.random(len(active), np.float32) < probability

        def resample_stations(stations: np.ndarray, end: int, mask: np.ndarray) -> np.ndarray:
            """Return a copy of `stations`, resampled from the visitors' distribution where `mask` is set."""
            resampled = stations.copy()
            resampled[mask] = self.population.sample_stations(end, VISITOR, pattern[mask], rng)
            return resampled

        has_other_origin = sample_mask(deviation_probability * OTHER_ORIGIN_FACTOR)
        home = resample_stations(cards.home_station[active], HOME_END, has_other_origin)
        has_other_activity = sample_mask(deviation_probability)
        activity = resample_stations(cards.activity_station[active], ACTIVITY_END, has_other_activity)
        for _ in range(DESTINATION_RETRIES):
            activity = resample_stations(activity, ACTIVITY_END, activity == home)
        activity = np.where(activity == home, (activity + 1) % len(self.city.stations), activity)
        # The return trip ends at `stopover`, which is the home station if there is no stopover.
        stopover = resample_stations(home, ACTIVITY_END, sample_mask(deviation_probability * STOPOVER_FACTOR))
        stopover = np.where(stopover == activity, home, stopover)
        has_return = ~sample_mask(ONE_WAY_PROBABILITY)

        outbound_sample = self._outbound_sampler.sample(pattern, rng)
        return_sample = self._return_sampler.sample(pattern, rng)
        outbound_seconds = np.minimum(outbound_sample, return_sample)
        outbound = self._create_trips(card_id, home, activity, outbound_seconds, rng)
        return_seconds = np.maximum(outbound_sample, return_sample)
        return_seconds = np.maximum(return_seconds, outbound.exit_seconds + MIN_ACTIVITY_SECONDS)
        inbound = self._create_trips(card_id, activity, stopover, return_seconds, rng)
        rows = np.flatnonzero(has_return & (stopover != home))
        stopover_seconds = rng.integers(*STOPOVER_SECONDS_RANGE, len(rows), dtype=np.int32)
        onward_seconds = inbound.exit_seconds[rows] + stopover_seconds
        onward = self._create_trips(card_id[rows], stopover[rows], home[rows], onward_seconds, rng)

        columns = zip(outbound, inbound.select(has_return), onward, strict=True)
        trips = _Trips(*map(np.concatenate, columns))
        return trips.select(trips.exit_seconds < DAY_SECONDS)

    def _create_trips(
        self,
        card_id: np.ndarray,
        origin: np.ndarray,
        destination: np.ndarray,
        entry_seconds: np.ndarray,
        rng: np.random.Generator,
    ) -> _Trips:
        """Return the trips with sampled exit times."""
        dx = self._x_seconds.take(origin) - self._x_seconds.take(destination)
        dy = self._y_seconds.take(origin) - self._y_seconds.take(destination)
        ride_seconds = np.minimum(np.sqrt(dx * dx + dy * dy), MAX_RIDE_SECONDS).astype(np.int32)
        platform_seconds = rng.integers(*PLATFORM_SECONDS_RANGE, len(origin), dtype=np.int32)
        exit_seconds = entry_seconds + ride_seconds + platform_seconds
        return _Trips(card_id, origin, destination, entry_seconds, exit_seconds)

    def _is_recorded(self, block: Block, stations: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        fault_minutes = get_fault_minutes(self.city, self.calendar, self._get_date(block))
        fault_seconds = 60 * (fault_minutes - DAY_START_MINUTES)
        return seconds < fault_seconds.astype(np.float32).take(stations)

    def _get_date(self, block: Block) -> pd.Timestamp:
        return self.calendar.periods[block.period][block.day]

    def _to_station_names(self, codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, dtype=self._station_dtype)

    def _to_timestamps(self, block: Block, seconds: np.ndarray) -> np.ndarray:
        day_start = np.datetime64(self._get_date(block), "us") + np.timedelta64(DAY_START_MINUTES, "m")
        return day_start + (seconds.astype(np.int64) * 1_000_000).view("timedelta64[us]")


def _argsort_times(seconds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the indices where `mask` is set, sorted by time to within two seconds."""
    # Halved times fit 16 bits, for which NumPy's stable sort is a linear-time radix sort.
    rows = (seconds >> 1).astype(np.uint16).argsort(kind="stable")
    return rows if mask.all() else rows[mask[rows]]
