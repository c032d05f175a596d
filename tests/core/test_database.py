import time

import duckdb
import pytest

from tapatlas.core.database import map_queries, open_database
from tapatlas.core.exceptions import Cancelled
from tapatlas.core.feedback import NULL_FEEDBACK, NullFeedback

ENDLESS = "SELECT count(DISTINCT n % 7) FROM range(1000000000000000) AS numbers (n)"


def test_results_come_in_order_from_temporary_tables_of_their_own():
    def square(own, number):
        own.query(f"CREATE TEMP TABLE given AS SELECT {number} AS n")
        time.sleep(0.02 * (number % 2))
        return own.query("SELECT n * n FROM given").iloc[0, 0]

    with open_database() as database:
        assert map_queries(database, square, range(9), NULL_FEEDBACK) == [number**2 for number in range(9)]


def test_cancel_stops_the_queries_that_run_and_starts_no_more():
    started = []

    class Cancelling(NullFeedback):
        def set_progress(self, fraction):
            if started:
                raise Cancelled

    def work(own, number):
        started.append(number)
        own.query(ENDLESS)

    with open_database() as database, pytest.raises(Cancelled):
        map_queries(database, work, range(50), Cancelling())
    assert len(started) < 50


def test_one_failure_stops_the_others():
    with open_database() as database, pytest.raises(duckdb.CatalogException):
        map_queries(database, lambda own, sql: own.query(sql), ["FROM nowhere", ENDLESS], NULL_FEEDBACK)
