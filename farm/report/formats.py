"""Text, numbers and times as every report writes them."""

from datetime import datetime

from farm.verdict import LayerResult


def explanation(layer: LayerResult) -> str:
    """One line that says why a layer or a test failed."""
    return f"{layer.name}: {layer.verdict}: {layer.message}"


def count(number: float | None) -> str:
    """A number with separators of thousands, or nothing for None."""
    return "" if number is None else f"{number:,.12g}" if number % 1 else f"{int(number):,}"


def when(seconds: float) -> str:
    """The local date and time of a timestamp."""
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def relative_change(before: float | None, after: float | None) -> str:
    """A change as a percentage, or as a difference where that would round to nothing."""
    if before is None or after is None:
        return ""
    if before == after:
        return "same"
    if not before or abs(after - before) < 0.001 * before:
        return f"{after - before:+,.12g}"
    return f"{(after - before) / before:+,.1%}"


def duration(seconds: float) -> str:
    """A span of time, such as `2m05s`."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
