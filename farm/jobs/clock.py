"""Cron times and daily windows, on a time zone's wall clock."""

import math
import re
from datetime import datetime, time, timedelta
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from msgspec import Struct

from farm.errors import InputError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_CLOCK = r"([01]?[0-9]|2[0-3]):([0-5][0-9])"


class TimeWindow(Struct, frozen=True):
    """The part of each day in which a job may run. It may span midnight."""

    opens: time
    closes: time

    def __str__(self) -> str:
        return f"{self.opens:%H:%M}-{self.closes:%H:%M}"

    @property
    def seconds(self) -> float:
        opens, closes = (each.hour * 3600 + each.minute * 60 for each in (self.opens, self.closes))
        return (closes - opens) % 86400

    def opened_earlier(self, seconds: float) -> "TimeWindow":
        earlier = datetime.combine(datetime.now(), self.opens) - timedelta(minutes=seconds // 60)
        return TimeWindow(earlier.time(), self.closes)

    def admits(self, cron: str) -> bool:
        """Whether every time of day that `cron` names is inside."""
        schedule = CronSim(cron, datetime.now())
        times = (time(hour, minute) for hour in schedule.hours for minute in schedule.minutes)
        if self.opens < self.closes:
            return all(self.opens <= moment < self.closes for moment in times)
        return not any(self.closes <= moment < self.opens for moment in times)

    def end(self, moment: float, zone: str) -> float | None:
        """When the window that is open at `moment` closes, if one is."""
        place = ZoneInfo(zone)
        today = datetime.fromtimestamp(moment, place).date()
        for day in (today - timedelta(1), today):
            last_day = day + timedelta(self.closes < self.opens)
            closes = datetime.combine(last_day, self.closes, place).timestamp()
            if _first_moment(datetime.combine(day, self.opens, place)) <= moment < closes:
                return closes
        return None


def parse_window(text: str) -> TimeWindow:
    """A window from text such as `22:00-06:00`."""
    found = re.fullmatch(rf"{_CLOCK} *[-\u2013] *{_CLOCK}", text.strip())
    if found:
        hour, minute, last_hour, last_minute = map(int, found.groups())
        if (hour, minute) != (last_hour, last_minute):
            return TimeWindow(time(hour, minute), time(last_hour, last_minute))
    raise InputError(f'window is {text!r}; give two times of day, such as "22:00-06:00"')


def parse_cron(text: str) -> str:
    """The five-field form of a cron expression or a nickname such as `@daily`."""
    expression = _NICKNAMES.get(text.strip().lower(), text)
    try:
        next(CronSim(expression, datetime.now()))
    except (CronSimError, StopIteration, ValueError) as error:
        raise InputError(
            f"cannot read the cron schedule {text!r}: {str(error).lower() or 'it never comes'}; "
            'give minute, hour, day, month and weekday, such as "30 2 * * mon-fri"'
        ) from None
    return expression


def parse_zone(name: str) -> str:
    """The canonical name of a time zone, given in any case."""
    zones = _zones()
    if name.lower() in zones:
        return zones[name.lower()]
    cities = {zone.rpartition("/")[2]: zones[zone] for zone in sorted(zones)} | zones
    close = get_close_matches(name.lower(), cities, n=1, cutoff=0.8)
    remedy = f"did you mean {cities[close[0]]!r}?" if close else "give one like 'America/New_York'"
    raise InputError(f"unknown time zone {name!r}; {remedy}")


def next_time(cron: str, zone: str, after: float) -> float | None:
    """The first cron time after a moment, if there is one."""
    # In the hour that is repeated in autumn, CronSim can answer with its first pass.
    times = CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone)))
    return next((stamp for moment in times if (stamp := moment.timestamp()) > after), None)


def last_time(cron: str, zone: str, until: float) -> float | None:
    """The last cron time up to a moment, if there is one."""
    start = datetime.fromtimestamp(math.floor(until) + 1, ZoneInfo(zone))
    times = CronSim(cron, start, reverse=True)
    last = next((stamp for moment in times if (stamp := moment.timestamp()) <= until), None)
    while last is not None and (later := next_time(cron, zone, last)) and later <= until:
        last = later
    return last


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def _first_moment(local: datetime) -> float:
    """A time that the clocks skip has two readings. Cron fires between them."""
    return min(local.timestamp(), local.replace(fold=1).timestamp())
