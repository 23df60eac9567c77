"""A correct program that uses most of Calyx, and so shows which passes programs cannot spare."""

import json
from functools import cached_property

from farm.calyx import PassCatalog
from farm.diagnose.cases import Case, observe, simulations_to_rerun
from farm.execute import Context, Observation
from farm.plan import Request, make_plan
from farm.reference import Reference

_SOURCE = """import "primitives/core.futil";
import "primitives/memories/comb.futil";
component bump(by: 8) -> () {
  cells { ref total = std_reg(8); add = std_add(8); sum = std_reg(8); }
  wires {
    group get {
      add.left = total.out; add.right = by; sum.in = add.out; sum.write_en = 1'd1;
      get[done] = sum.done;
    }
    group put { total.in = sum.out; total.write_en = 1'd1; put[done] = total.done; }
  }
  control { seq { get; put; } }
}
static<2> component twice(in: 8) -> (out: 8) {
  cells { held = std_reg(8); add = std_add(8); }
  wires {
    static<2> group step {
      add.left = held.out; add.right = held.out;
      held.in = %0 ? in; held.in = %1 ? add.out; held.write_en = 1'd1;
    }
    out = held.out;
  }
  control { step; }
}
component main() -> () {
  cells {
    @external out = comb_mem_d1(8, 1, 1);
    a = std_reg(8); b = std_reg(8); add = std_add(8); less = std_lt(8);
    bumper = bump(); doubler = twice();
  }
  wires {
    comb group small { less.left = a.out; less.right = 8'd9; }
    static<1> group count { add.left = b.out; add.right = 8'd2; b.in = add.out; b.write_en = 1'd1; }
    static<1> group take { b.in = doubler.out; b.write_en = 1'd1; }
    group store {
      add.left = a.out; add.right = b.out;
      out.addr0 = 1'd0; out.write_data = add.out; out.write_en = 1'd1; store[done] = out.done;
    }
  }
  control { seq {
    par { repeat 3 { invoke bumper[total = a](by = 8'd2)(); } static repeat 4 { count; } }
    while less.out with small { invoke bumper[total = a](by = 8'd2)(); }
    static seq { static invoke doubler(in = b.out)(); take; static par { count; } }
    if less.out with small { invoke bumper[total = a](by = 8'd1)(); } else { store; }
  } }
}
"""
_FILES = {
    "control.futil": _SOURCE,
    "control.futil.data": json.dumps(
        {"out": {"data": [0], "format": {"numeric_type": "bitnum", "is_signed": False, "width": 8}}}
    ),
    "control.expect": json.dumps({"out": [10 + 2 * 8 + 2]}),
}
_CYCLE_LIMIT = 1000


def required_passes(catalog: PassCatalog) -> set[str]:
    """The passes that a compiler's own lists and names mark as needed by some program.

    `no-opt` alone is too few: it has no `compile-repeat`, and so panics on `repeat`.
    """
    for_ports = set(catalog.aliases.get("external", ())) - set(catalog.default)
    lowering = {name for name in catalog.passes if name.startswith("compile-")}
    return {*catalog.aliases["no-opt"], *for_ports, *lowering}


class ControlProgram:
    """Runs the correct program in Icarus, under a case's compiler."""

    def __init__(self, case: Case, context: Context) -> None:
        self._compiler, self._runtime = case.build.compiler, case.request.runtime
        self._context = context

    def passes_without(self, *names: str) -> bool:
        return self._run(names).passed

    def needs(self, *names: str) -> bool:
        """Whether it does worse without those passes. The compiler's fault may fail it anyway."""
        if (seen := self._run(names)).passed:
            return False
        usual = self._run(())
        return usual.passed or bool(usual.simulated and not seen.simulated)

    def _run(self, names: tuple[str, ...]) -> Observation:
        flags = " ".join(f"-d {name}" for name in names)
        return observe(self._case.with_flags(flags), self._context)

    @cached_property
    def _case(self) -> Case:
        with self._context.artifacts.scratch() as folder:
            for name, text in _FILES.items():
                (folder / name).write_text(text)
            request = Request(
                model=str(folder / "control.futil"),
                target="icarus",
                runtime=self._runtime,
                cycle_limit=_CYCLE_LIMIT,
            )
            plan = make_plan(request, self._context.workspace, self._compiler)
        simulations = simulations_to_rerun(plan.simulations)
        return Case(simulations, Reference({}), request, "control", Observation())
