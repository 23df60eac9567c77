"""Finds and applies TVM's Relax passes, inside the TVM process."""

import warnings
from collections.abc import Iterator
from itertools import accumulate, product
from typing import Any

import tvm
import tvm_ffi
from tvm import relax
from tvm.relax.backend.cpu_generic import pipeline as cpu

from farm.declarations import RELAX_PASSES, TVM_RUNTIME, PassDeclaration
from farm.errors import UnsupportedError
from farm.reference.records import PassResult
from farm.reference.whole_graph import TARGET, WholeGraph


def discover_relax_passes() -> dict[str, bool]:
    """Every pass, and whether it can be made without arguments."""
    found = {}
    for name in dir(relax.transform):
        maker = getattr(relax.transform, name)
        if not name[0].isupper() or not callable(maker) or _is_helper(maker):
            continue
        try:
            found[name] = isinstance(_make(name), tvm.transform.Pass)
        except Exception:  # noqa: BLE001 (one that wants a context raises TVM's own errors)
            found[name] = False
    return found


def _is_helper(maker: Any) -> bool:
    """Whether it is a base class or a pattern. Those come from C++, and passes from Python."""
    return isinstance(maker, type) and "__tvm_ffi_type_info__" in vars(maker)


def _make(name: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return getattr(relax.transform, name)()


class PassBench:
    """Takes one model through TVM's pipeline for processors, with one more pass in it."""

    def __init__(self, whole: WholeGraph) -> None:
        self._whole = whole
        parts = (cpu.legalize_passes, cpu.dataflow_lower_passes, cpu.finalize_passes)
        self._pipeline = [step for part in parts for step in part(TARGET)]
        self._names = [step.info.name for step in self._pipeline]
        self._forms: dict[bool, list[Any]] = {}
        self._differences: dict[bool, str | None] = {}

    def run_default(self) -> PassResult:
        return PassResult(changed=True, difference=self._default_difference(False))

    def run(self, name: str) -> PassResult:
        """Adds a pass at the first place at which it changes the module, and checks the result.

        Weights are arguments at first, and then constants. Raises UnsupportedError.
        """
        declaration, objections = RELAX_PASSES.get(name, PassDeclaration()), []
        own_place = _make(name).info.name
        places = [at for at, step in enumerate(self._names) if step == own_place]
        # Past `ToNonDataflow` the module is fit only for the passes that TVM runs there.
        early = range(self._names.index("ToNonDataflow") + 1)
        for constant_weights, at in product((False, True), places or early):
            form = self._forms_of(constant_weights)[at]
            before = detect_relax_features(form)
            objections.append(declaration.objection(before))
            # Passes written in Python change their argument.
            if objections[-1] or tvm_ffi.structural_equal(form, new := _make(name)(form.clone())):
                continue
            after = detect_relax_features(new)
            if objection := TVM_RUNTIME.objection(after):
                raise UnsupportedError(f"the reference {objection}")
            if places:
                difference = self._default_difference(constant_weights)
            else:
                lowered = self._lower(new, at)[-1]
                difference = self._whole.find_difference(lowered, constant_weights)
            return PassResult(changed=True, difference=difference, before=before, after=after)
        if all(objections):
            raise UnsupportedError(f"{name} {objections[-1]}")
        return PassResult(changed=False)

    def _lower(self, module: Any, start: int) -> list[Any]:
        """The module before each pass from `start` on, and after the last."""
        with TARGET:
            return list(accumulate(self._pipeline[start:], lambda m, step: step(m), initial=module))

    def _forms_of(self, constant_weights: bool) -> list[Any]:
        if constant_weights not in self._forms:
            self._forms[constant_weights] = self._lower(self._whole.module(constant_weights), 0)
        return self._forms[constant_weights]

    def _default_difference(self, constant_weights: bool) -> str | None:
        if constant_weights not in self._differences:
            lowered = self._forms_of(constant_weights)[-1]
            difference = self._whole.find_difference(lowered, constant_weights)
            self._differences[constant_weights] = difference
        return self._differences[constant_weights]


# The first prefix that an op's name has decides its feature.
_OPS = {
    "relax.call_tir": "tir-calls",
    "relax.builtin.alloc_tensor": "unplanned-tensors",
    "relax.memory.": "planned-memory",
    "relax.vm.": "machine-calls",
    "relax.call_": None,
    "relax.builtin.": None,
    "relax.null_value": None,
    "relax.": "operators",
}


def detect_relax_features(module: Any) -> frozenset[str]:
    found: set[str] = set()
    for function in module.functions.values():
        if isinstance(function, relax.Function):
            found.update(_of_function(function))
            relax.analysis.post_order_visit(function, lambda node: found.update(_of_node(node)))
    return frozenset(found)


def _of_function(function: Any) -> Iterator[str]:
    if function.attrs and "Primitive" in function.attrs:
        yield "fused-functions"
    if any(isinstance(parameter.ty, relax.FuncType) for parameter in function.params):
        yield "callbacks"


def _of_node(node: Any) -> Iterator[str]:
    if isinstance(node, relax.SeqExpr):
        if any(isinstance(block, relax.DataflowBlock) for block in node.blocks):
            yield "dataflow"
    elif isinstance(node, tvm.ir.Op):
        if feature := next((f for start, f in _OPS.items() if node.name.startswith(start)), None):
            yield feature
        if node.name == "relax.nn.batch_norm":
            yield "stored-statistics"
    elif isinstance(getattr(node, "ty", None), relax.TensorType):
        if str(node.ty.dtype) == "float16":
            yield "half-precision"
        if isinstance(node, tvm.ir.expr.Constant) and node.ty.ndim > 0:
            yield "constant-weights"
