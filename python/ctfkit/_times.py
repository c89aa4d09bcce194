"""The bounds of a time range."""

import operator
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from typing import SupportsIndex

Time = SupportsIndex | datetime | timedelta
MIN_TIME, MAX_TIME = -(2**63) + 1, 2**63 - 3
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def to_nanoseconds(duration: timedelta) -> int:
    # pandas.Timedelta, a subclass, has nanosecond resolution.
    extra_nanoseconds: int = getattr(duration, "nanoseconds", 0)
    return (
        (duration.days * 86400 + duration.seconds) * 10**6 + duration.microseconds
    ) * 1000 + extra_nanoseconds


def resolve_time(time: Time, get_time_range: Callable[[], tuple[int | None, int | None]]) -> int:
    """Returns `time` in nanoseconds from the clock's origin, clamped to the supported range.

    `get_time_range` returns the bounds of the trace, and is called only for a timedelta. Raises
    TypeError for an unsupported type.
    """
    if isinstance(time, datetime):
        result = to_nanoseconds(
            (time if time.tzinfo else time.replace(tzinfo=timezone.utc)) - EPOCH
        )
    elif isinstance(time, timedelta):
        result = to_nanoseconds(time) + (get_time_range()[time < timedelta()] or 0)
    elif isinstance(time, SupportsIndex):
        result = operator.index(time)
    else:
        raise TypeError(f"a time is an int of nanoseconds, a datetime or a timedelta, not {time!r}")
    return min(max(result, MIN_TIME), MAX_TIME)
