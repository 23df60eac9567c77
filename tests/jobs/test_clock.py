from datetime import datetime

import pytest

from farm.jobs import clock

ZONE = "America/New_York"


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("cron", "day", "times"),
    [
        ("30 2 * * *", "2030-03-10", ["03:00-04:00"]),  # The clocks skip 02:30.
        ("30 1 * * *", "2030-11-03", ["01:30-04:00"]),  # They show 01:30 twice.
        ("30 2 * * *", "2030-07-01", ["02:30-04:00"]),
        ("0 2 * * *", "2030-12-01", ["02:00-05:00"]),
    ],
)
def test_a_daily_time_comes_once_even_when_the_clocks_change(cron, day, times):
    start = at(f"{day}T00:00-05:00")
    moments = [start + 300 * step for step in range(12 * 12)]
    expected = {at(f"{day}T{time}") for time in times}
    assert {t for now in moments if (t := clock.last_time(cron, ZONE, now)) >= start} == expected
    for now in moments:
        last, following = clock.last_time(cron, ZONE, now), clock.next_time(cron, ZONE, now)
        assert last <= now < following
        assert clock.next_time(cron, ZONE, last) == following


def test_a_window_admits_a_schedule_only_if_all_its_times_are_inside():
    night, day = clock.parse_window("22:00-06:00"), clock.parse_window("06:00-22:00")
    schedules = ("0 22,3 * * *", "0 6-21 * * *", "0 * * * *")
    assert [night.admits(cron) for cron in schedules] == [True, False, False]
    assert [day.admits(cron) for cron in schedules] == [False, True, False]


@pytest.mark.parametrize(
    ("window", "now", "end"),
    [
        ("22:00-06:00", "2030-07-01T22:00-04:00", "2030-07-02T06:00-04:00"),
        ("22:00-06:00", "2030-07-02T05:59-04:00", "2030-07-02T06:00-04:00"),
        ("22:00-06:00", "2030-07-02T06:00-04:00", None),
        ("22:00-06:00", "2030-07-02T21:59-04:00", None),
        ("22:00-06:00", "2030-03-09T23:00-05:00", "2030-03-10T06:00-04:00"),
        ("2:30 - 6:00", "2030-03-10T03:00-04:00", "2030-03-10T06:00-04:00"),
        ("09:00-17:00", "2030-07-02T08:00-04:00", None),
    ],
)
def test_a_window_follows_the_wall_clock(window, now, end):
    assert clock.parse_window(window).end(at(now), ZONE) == (end and at(end))
