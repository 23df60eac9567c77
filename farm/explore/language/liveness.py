"""Which cells of a generated program hold a value that is still to be read, at each statement."""

from farm.explore.language.rules import Surroundings
from farm.explore.language.tree import (
    Control,
    If,
    Par,
    Rendezvous,
    Repeat,
    Seq,
    Start,
    Stopwatch,
    While,
    Write,
    walk,
)

LiveRange = tuple[Control, set[str], set[str]]
"""A statement, with the cells that are live before it, and those that are live after it."""


def live_ranges(control: Control, around: Surroundings) -> list[LiveRange]:
    """One for each statement that can run, innermost first."""
    found: list[LiveRange] = []
    _live_before(control, set(), around, found)
    return found


def _live_before(
    control: Control, after: set[str], around: Surroundings, found: list[LiveRange]
) -> set[str]:
    def inside(inner: Control, live: set[str]) -> set[str]:
        return _live_before(inner, live, around, found)

    def looped(body: Control, live: set[str]) -> set[str]:
        return inside(body, live | _live_before(body, live, around, []))

    match control:
        case Seq(steps=steps) | Rendezvous(phases=steps):
            before = after
            for step in reversed(steps):
                before = inside(step, before)
        case Par():
            arms = [inside(arm, after) for arm in control.arms]
            before = after.union(*arms) - {name for live in arms for name in after - live}
        case If():
            before = inside(control.then, after) | inside(control.otherwise, after)
            before |= around.footprint(control.condition)[0]
        case While():
            before = after | around.footprint(control.condition)[0]
            before |= looped(control.body, before)
        case Repeat():
            before = looped(control.body, after) if control.count else after
        case Stopwatch():
            before = inside(control.body, after - {control.cell})
        case _:
            actions = [node for node in walk(control) if isinstance(node, Write | Start)]
            sure = {each.cell for each in actions if not getattr(each, "when", None)}
            # A later stage of a chain reads what the first has just made.
            started = {each.cell for each in actions if isinstance(each, Start)}
            before = after - sure | around.footprint(control)[0] - started
    found.append((control, before, after))
    return before
