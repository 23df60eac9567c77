"""The stages of a gate, most telling first, and how they share its time."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from msgspec import structs

from farm.errors import BuildError, InfrastructureError, UnsupportedError
from farm.execute import Executor
from farm.explore import run_programs
from farm.gate.contrast import OUT_OF_TIME, Contrast, part_of
from farm.gate.records import CycleChange, GateReport, GateStage
from farm.gate.regressions import explain
from farm.gate.suites import compare_suites
from farm.plan import Request
from farm.toolchain import CONTENT_DIGITS, Budget, resolve_compiler
from farm.verdict import Verdict, worst

logger = logging.getLogger(__name__)

PARTS = ("programs", "networks", "suites", "vgg16")

# Of the time, this share is kept for blame and reduction, up to the seconds beside it.
_DIAGNOSIS_SHARE, _MOST_DIAGNOSIS_SECONDS = 0.3, 180
# Generated programs get this share of the search at its start, and what is left at its end.
_PROGRAMS_SHARE = 0.4
_LEAST_PROGRAMS_SECONDS, _HANDING_IN_SECONDS = 3, 2
_LATER_PROGRAMS = 1_000_000
# Enough to show that a compiler which is compared with itself works.
_FEW_PROGRAMS = 32
# For starting, for stopping the tools, and for writing the reports.
_MARGIN_SECONDS = 5

_Check = tuple[dict[str, Any], tuple[str, ...]]
"""The options of a request, and its layers, if not all of them."""
_SMALL_LAYERS = ("pool2", "fc3", "softmax")
_FOUR_STATES: list[_Check] = [
    ({"model": "lenet", "target": "icarus"}, _SMALL_LAYERS),
    ({"model": "lenet", "target": "icarus", "schedule": "sequential"}, _SMALL_LAYERS),
]
_SMALL_NETWORKS: list[_Check] = [
    ({"model": "lenet"}, ()),
    ({"model": "mlp", "schedule": "sequential", "whole": True}, ()),
    ({"model": "lenet", "schedule": "sequential"}, ()),
    ({"model": "lenet", "whole": True}, ()),
]


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    """Each field is the `farm gate` argument or option of the same name."""

    change: str
    base: str
    seconds: float
    seed: int
    runtime: Literal["auto", "docker", "native"] = "auto"
    out: Path | None = None
    only: tuple[str, ...] = ()
    reduce: bool = True
    fail_slower: bool = False


def run_gate(executor: Executor, options: GateOptions) -> GateReport:
    """Looks for what the change broke. After Ctrl-C, it reports what it has, and is no pass."""
    gate = _Gate(executor, options)
    report, verdicts = gate.report, [Verdict.CANCELLED]
    with suppress(KeyboardInterrupt):
        gate.search()
        gate.diagnose()
        verdicts = [Verdict.PASS] * bool(report.checked)
    if gate.contrast.regressions and not report.findings:
        gate.diagnose(until=0)
    verdicts += [Verdict.INFRASTRUCTURE for _ in report.faults]
    if options.fail_slower and any(each.change > each.base for each in report.cycles):
        verdicts.append(Verdict.SLOWER)
    # That the farm refuses what the change wrote is the change's doing too.
    report.findings = [
        each if each.verdict.exit_code == 1 else structs.replace(each, verdict=Verdict.BUILD_ERROR)
        for each in report.findings
    ]
    report.verdict = worst([finding.verdict for finding in report.findings] or verdicts)
    report.seconds = time.monotonic() - gate.started
    return report


class _Gate:
    def __init__(self, executor: Executor, options: GateOptions) -> None:
        self._executor, self._options = executor, options
        self._change, self._base = map(resolve_compiler, (options.change, options.base))
        # What is installed at its first use comes before the clock starts.
        executor.context.runtime(options.runtime)
        self.started = time.monotonic()
        seconds = options.seconds - min(_MARGIN_SECONDS, options.seconds / 4)
        self._end = self.started + seconds
        reserve = min(_DIAGNOSIS_SHARE * seconds, _MOST_DIAGNOSIS_SECONDS)
        home = executor.context.workspace.home
        self._folder = (options.out or home / "gate" / f"seed-{options.seed}").absolute()
        self.report = GateReport(change=self._change.name, base=self._base.name, seed=options.seed)
        self.contrast = Contrast(
            executor,
            self.report,
            self._end - reserve,
            self._change,
            self._base,
            Request(model="", calyx=options.change, runtime=options.runtime),
        )

    def search(self) -> None:
        contrast = self.contrast
        if self._change.digest[:CONTENT_DIGITS] == self._base.digest[:CONTENT_DIGITS]:
            self.report.notices.append("the two compilers are the same; was the change built?")
        share = 1 if set(self._options.only) == {"programs"} else _PROGRAMS_SHARE
        self._take("programs", "generated programs", partial(self._programs, share, 0))
        self._take("networks", "networks in four states", lambda s: self._networks(s, _FOUR_STATES))
        self._take("suites", "the checkout's suites", partial(compare_suites, contrast, False))
        self._take("networks", "small networks", lambda s: self._networks(s, _SMALL_NETWORKS))
        self._take("suites", "the checkout's front ends", partial(compare_suites, contrast, True))
        self._take("vgg16", "VGG-16", lambda s: self._networks(s, [({"model": "vgg16"}, ())]))
        is_worthwhile = contrast.seconds_left > _LEAST_PROGRAMS_SECONDS and self._wants("programs")
        if (
            is_worthwhile
            and self._change.digest != self._base.digest
            and not contrast.reason_to_stop
        ):
            self._run(partial(self._programs, 1, _LATER_PROGRAMS), self.report.stages[0])

    def diagnose(self, until: float | None = None) -> None:
        end, reduce = self._end if until is None else until, self._options.reduce
        regressions = self.contrast.regressions
        self.report.findings += explain(
            regressions, self._executor, self._base, self._folder, end, reduce
        )

    def _wants(self, part: str) -> bool:
        return part in (self._options.only or PARTS)

    def _take(self, part: str, name: str, run: Callable[[GateStage], None]) -> None:
        if not self._wants(part):
            self.report.not_run[name] = "since --only leaves it out"
        elif reason := self.contrast.reason_to_stop:
            self.report.not_reached[name] = reason
        else:
            logger.info("%s", name)
            self.report.stages.append(GateStage(name=name))
            self._run(run, self.report.stages[-1])

    def _run(self, run: Callable[[GateStage], None], stage: GateStage) -> None:
        """A stage that cannot go on does not cost the others."""
        started = time.monotonic()
        try:
            with Budget(self._end - started + _HANDING_IN_SECONDS) as budget:
                run(stage)
            if budget.expired:
                self.report.not_reached[stage.name] = OUT_OF_TIME
        except InfrastructureError as error:
            self.report.faults.append(f"{stage.name}: {error}")
        except (BuildError, UnsupportedError) as error:
            self.report.not_run[stage.name] = f"since {error}"
        stage.seconds += time.monotonic() - started

    def _programs(self, share: float, first: int, stage: GateStage) -> None:
        """Runs programs from number `first` on, for a share of the search's remaining time."""
        report, seconds = self.report, share * self.contrast.seconds_left
        found = run_programs(
            self._executor,
            self._options.seed,
            seconds,
            compiler=self._change,
            base=self._base,
            runtime=self._options.runtime,
            cases=_FEW_PROGRAMS if self._change.digest == self._base.digest else None,
            first=first,
            folder=self._folder,
            reduce=self._options.reduce,
            grace=max(self._end - time.monotonic() - seconds - _HANDING_IN_SECONDS, 0),
        )
        stage.identical += found.unchanged
        stage.passed += found.passed
        stage.broken += sum(len(finding.cases) for finding in found.findings)
        stage.shared += sum(len(finding.cases) for finding in found.shared)
        report.findings += found.findings
        report.faults += found.faults
        for each in found.shared:
            others = f" and {len(each.cases) - 1} more" * (len(each.cases) > 1)
            report.shared[f"program {each.cases[0]}{others}"] = f"{each.verdict}: {each.message}"
        changed = (each for each in found.cycles if each.base != each.change)
        report.cycles += (CycleChange(f"program {c.case}", c.base, c.change) for c in changed)

    def _networks(self, stage: GateStage, checks: list[_Check]) -> None:
        for options, layers in checks:
            label = Request(**options).command().removeprefix("farm submit ")
            if plan := self.contrast.plan(label, Request(**options)):
                plan = part_of(plan, layers) if layers else plan
                self.contrast.compare(plan, plan.with_compiler(self._base), stage, f"{label}: ")
