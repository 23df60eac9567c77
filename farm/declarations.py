"""What each pass of Calyx and TVM takes, adds and removes. One with no entry is still tested."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class PassDeclaration:
    """The features that a pass takes, and those that it may add or must remove."""

    needs: tuple[str, ...] = ()
    rejects: tuple[str, ...] = ()
    """It supports the programs with all that it needs, and with nothing that it rejects."""
    adds: tuple[str, ...] = ()
    """The only features that its output may have and its input lack."""
    removes: tuple[str, ...] = ()
    """Features that its output never has."""
    after: str | None = None
    """For a pass outside of the default pipeline, the pass that it must follow."""

    def objection(self, features: Iterable[str]) -> str | None:
        present = set(features)
        if lacking := [name for name in self.needs if name not in present]:
            return f"needs {', '.join(lacking)}"
        if refused := [name for name in self.rejects if name in present]:
            return f"does not take {', '.join(refused)}"
        return None

    def breaches(self, before: frozenset[str], after: frozenset[str]) -> Iterator[str]:
        for name in sorted(after.intersection(self.removes)):
            yield f"left {name}, which it is declared to remove"
        for name in sorted(after.difference(before, self.adds)):
            yield f"added {name}, which it is not declared to add"


_ANY = PassDeclaration()
_CONTROL = ("seq", "par", "if", "while", "repeat", "invoke", "with", "static-control")
_UNLOWERED = (*_CONTROL, "groups", "comb-groups", "static-groups", "timing-guards", "ref-cells")

CALYX_PASSES: dict[str, PassDeclaration] = {
    **dict.fromkeys(("well-formed", "papercut", "synthesis-papercut", "canonicalize"), _ANY),
    **dict.fromkeys(("infer-data-path", "infer-share", "static-inference", "remove-ids"), _ANY),
    **dict.fromkeys(("dead-assign-removal", "dead-cell-removal", "dead-group-removal"), _ANY),
    **dict.fromkeys(("collapse-control", "comb-prop", "cell-share", "register-unsharing"), _ANY),
    **dict.fromkeys(("merge-assigns", "simplify-static-guards", "go-insertion"), _ANY),
    **dict.fromkeys(("clk-insertion", "reset-insertion", "default-assigns"), _ANY),
    "compile-sync": PassDeclaration(adds=("seq", "groups"), removes=("barriers",)),
    "compile-sync-without-sync-reg": PassDeclaration(adds=("groups",), removes=("barriers",)),
    "group2seq": PassDeclaration(adds=("seq",)),
    "group2invoke": PassDeclaration(adds=("invoke", "with", "comb-groups")),
    "inline": PassDeclaration(adds=("wires",)),
    "unroll-bound": PassDeclaration(adds=("seq",), removes=("bounded-loops",)),
    "par-to-seq": PassDeclaration(rejects=("barriers",), adds=("seq",), removes=("par",)),
    "simplify-with-control": PassDeclaration(adds=("seq", "static-groups", "static-control")),
    "compile-invoke": PassDeclaration(
        adds=("groups", "static-groups", "timing-guards"), removes=("invoke", "ref-cells", "with")
    ),
    "static-promotion": PassDeclaration(
        adds=("static-control", "static-groups", "static-components")
    ),
    "compile-repeat": PassDeclaration(adds=("seq", "while", "groups"), removes=("repeat",)),
    "static-inline": PassDeclaration(adds=("timing-guards", "wires"), removes=("static-control",)),
    "add-guard": PassDeclaration(adds=("timing-guards",)),
    "compile-static-interface": PassDeclaration(rejects=("static-control",), adds=("wires",)),
    "compile-static": PassDeclaration(
        rejects=("static-control",), adds=("groups",), removes=("static-groups", "timing-guards")
    ),
    "tdcc": PassDeclaration(
        rejects=("repeat", "invoke", "with", "static-control", "barriers"),
        removes=("seq", "par", "if", "while"),
    ),
    "wrap-main": PassDeclaration(adds=("subcomponents",)),
    "wire-inliner": PassDeclaration(rejects=_CONTROL, adds=("wires",), removes=("groups",)),
    "hole-inliner": PassDeclaration(rejects=_CONTROL, removes=("groups",), after="go-insertion"),
    "lower-guards": PassDeclaration(rejects=_UNLOWERED, after="default-assigns"),
    "externalize": PassDeclaration(removes=("external-memories",)),
    "discover-external": PassDeclaration(adds=("external-memories",)),
}

RELAX_FEATURES = (
    "dataflow",
    "operators",
    "constant-weights",
    "stored-statistics",
    "tir-calls",
    "fused-functions",
    "unplanned-tensors",
    "planned-memory",
    "machine-calls",
    "callbacks",
    "half-precision",
)

_REWRITES_OPERATORS = PassDeclaration(needs=("operators",))
_TO_MACHINE = PassDeclaration(
    needs=("planned-memory",),
    rejects=("unplanned-tensors", "dataflow"),
    adds=("machine-calls",),
    removes=("planned-memory",),
)

RELAX_PASSES: dict[str, PassDeclaration] = {
    **dict.fromkeys(("AdjustMatmulOrder", "CombineParallelMatmul"), _REWRITES_OPERATORS),
    **dict.fromkeys(("ExpandMatmulOfSum", "ReorderTakeAfterMatmul"), _REWRITES_OPERATORS),
    **dict.fromkeys(
        ("ReorderPermuteDimsAfterConcat", "RemoveRedundantReshape"), _REWRITES_OPERATORS
    ),
    **dict.fromkeys(("CanonicalizeBindings", "EliminateCommonSubexpr", "TopologicalSort"), _ANY),
    **dict.fromkeys(("DeadCodeElimination", "RemoveUnusedOutputs", "RemoveUnusedParameters"), _ANY),
    **dict.fromkeys(("Normalize", "NormalizeGlobalVar", "AttachGlobalSymbol", "LambdaLift"), _ANY),
    **dict.fromkeys(("LiftTransformParams", "BundleModelParams", "ExpandTupleArguments"), _ANY),
    **dict.fromkeys(("AnnotateTIROpPattern", "RemovePurityChecking", "ComputePrimValue"), _ANY),
    **dict.fromkeys(("LowerRuntimeBuiltin", "VMBuiltinLower"), _TO_MACHINE),
    "DecomposeOpsForInference": PassDeclaration(removes=("stored-statistics",)),
    # It normalizes by the batch's own statistics, which is another function.
    "DecomposeOpsForTraining": PassDeclaration(rejects=("stored-statistics",)),
    "FoldBatchnormToConv2D": PassDeclaration(needs=("stored-statistics", "constant-weights")),
    "FoldConstant": PassDeclaration(needs=("constant-weights",)),
    "FastMathTransform": PassDeclaration(adds=("tir-calls",)),
    "FuseTransposeMatmul": PassDeclaration(adds=("tir-calls", "fused-functions")),
    "LegalizeOps": PassDeclaration(adds=("tir-calls",), removes=("operators",)),
    "FuseOps": PassDeclaration(
        needs=("dataflow",), rejects=("operators",), adds=("fused-functions",)
    ),
    "FuseTIR": PassDeclaration(rejects=("operators",), removes=("fused-functions",)),
    "InlinePrivateFunctions": PassDeclaration(removes=("fused-functions",)),
    "DataflowUseInplaceCalls": PassDeclaration(needs=("dataflow",), adds=("tir-calls",)),
    "RewriteDataflowReshape": PassDeclaration(needs=("dataflow",), adds=("operators",)),
    "ToNonDataflow": PassDeclaration(removes=("dataflow",)),
    "ConvertToDataflow": PassDeclaration(adds=("dataflow",)),
    "CallTIRRewrite": PassDeclaration(adds=("unplanned-tensors",), removes=("tir-calls",)),
    "StaticPlanBlockMemory": PassDeclaration(
        needs=("unplanned-tensors",), adds=("planned-memory",)
    ),
    "LowerAllocTensor": PassDeclaration(adds=("planned-memory",), removes=("unplanned-tensors",)),
    "KillAfterLastUse": PassDeclaration(adds=("planned-memory",)),
    "VMShapeLower": PassDeclaration(rejects=("operators",)),
    "ToMixedPrecision": PassDeclaration(adds=("half-precision",)),
    "LazyGetInput": PassDeclaration(adds=("callbacks",)),
    "LazySetOutput": PassDeclaration(adds=("callbacks",)),
}

VERILOG_BACKEND = PassDeclaration(rejects=_UNLOWERED)
# The reference passes tensors to each function, and its float run is in float32.
TVM_RUNTIME = PassDeclaration(rejects=("callbacks", "half-precision"))
