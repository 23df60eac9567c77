"""Takes one known fault out of a compiled program, to see whether anything else is wrong."""

import re

from farm.calyx.stepper import GROUP

_COMPONENT_END = re.compile(r"(?<=\n\}\n)")
_DONE_REGISTER = re.compile(r"^ *(wrapper_\w+)\[done\] = .*\b(signal_reg\d*)\.out", re.MULTILINE)
_START = re.compile(r"^ *(\w+)\[go\] = (.*)\n", re.MULTILINE)
_FINISHED = re.compile(r"(?<![!\w])(\w+)\[done\]")


def without_early_static_starts(source: str) -> str:
    """No static group starts while the one before it clears the done register that they share.

    Nor does a `par` that holds such a group. Every other early transition stays.
    """
    return "".join(map(_mend_component, _COMPONENT_END.split(source)))


def _mend_component(component: str) -> str:
    registers = dict(_DONE_REGISTER.findall(component))
    bodies = {found[1]: found[0] for found in GROUP.finditer(component)}

    def used_by(group: str) -> set[str]:
        if group in registers:
            return {registers[group]}
        inner = {start[1] for start in _START.finditer(bodies.get(group, ""))}
        return {register for name in inner for register in used_by(name)}

    def mend(start: re.Match[str]) -> str:
        clearing = {registers[name] for name in _FINISHED.findall(start[2]) if name in registers}
        return "" if clearing & used_by(start[1]) else start[0]

    return _START.sub(mend, component)
