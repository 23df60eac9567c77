"""Walks a Relay program, inlining its functions, to build a graph."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from farm.errors import InputError, UnsupportedError, listing
from farm.graph import MAX_NODES
from farm.models.feeds import Feed
from farm.models.model import Model
from farm.models.relay import syntax
from farm.models.relay.operators import OPERATORS
from farm.models.relay.parser import CONSTANT, MAX_DEPTH, too_deep
from farm.models.relay.syntax import TensorType, Type
from farm.models.relay.types import apply_type, fixed_type, scalar_array
from farm.models.translation import Translation
from farm.models.values import Value, constant, stand_in

_MAX_ARGUMENTS = 5000
_MAX_STEPS = 10 * MAX_NODES
# Front ends put these in every module, used or not.
_PRELUDE = {"List", "Option", "Tree"}

Scope = ChainMap[str, Any]


@dataclass(frozen=True)
class _Closure:
    function: syntax.Function
    scope: Scope


class Evaluator:
    """Evaluates a program's expressions to the tensors of a `Translation`."""

    def __init__(
        self, program: syntax.RelayModule, table: list[NDArray[Any]] | None, feed: Feed
    ) -> None:
        self.program, self.table, self.feed = program, table, feed
        self.translation = Translation()
        self.arguments: dict[str, Value] = {}
        self.constants: dict[int, Value] = {}
        self.aliases: set[str] = set()
        self.active: list[syntax.Function] = []
        self.depth = self.steps = self.line = 0

    def read(self, name: str, part: bool) -> Model:
        functions = self.program.functions
        if "@main" not in functions and len(functions) > 1:
            raise InputError(f"it defines {listing(functions)}, but no @main; rename the entry")
        if not self.program.data_types.keys() >= _PRELUDE:
            for data_type, line in self.program.data_types.items():
                self.translation.refusals.add(f"data types (type {data_type})", f"line {line}")
        scope: Scope = ChainMap()
        scope.update({key: _Closure(function, scope) for key, function in functions.items()})
        result = scope.get("@main") or next(iter(scope.values()))
        # A bare `fn`, or one after bindings, is the result of the script around it.
        for _ in range(2):
            if isinstance(result, _Closure):
                body = result.function.body
                result = self.enter(result, self.declare(result.function.parameters))
        outputs = [
            (self.output_name(value, path, body), value) for path, value in self.leaves(result)
        ]
        model = self.translation.finish(name, outputs, list(self.arguments.values()), part)
        return replace(model, unused=model.unused | (self.aliases - model.graph.tensors.keys()))

    def output_name(self, value: Value, path: str, body: syntax.Block) -> str:
        """The variable that the function returns; an unnamed result is called `output`."""
        if not path and isinstance(body.result, syntax.NameReference):
            for binding in body.bindings:
                if binding.variable.name == body.result.name and binding.value is not None:
                    return _tensor_name(body.result.name)
        return value.name if value.named and value.kind == "computed" else f"output{path}"

    def leaves(self, result: Any, path: str = "") -> Iterator[tuple[str, Value]]:
        if isinstance(result, _Closure):
            self.translation.refusals.add(
                "a function as the result", f"line {result.function.line}"
            )
        elif isinstance(result, tuple):
            self.step(path.count("_"))
            for index, part in enumerate(result):
                yield from self.leaves(part, f"{path}_{index}")
        else:
            yield path, result

    def declare(self, variables: tuple[syntax.Variable, ...]) -> list[Any]:
        declared: dict[str, TensorType] = {}

        def argument(name: str, given: Type | None, line: int) -> Any:
            if isinstance(given, tuple):
                return tuple(argument(f"{name}.{i}", part, line) for i, part in enumerate(given))
            if isinstance(given, syntax.OtherType):
                return self.fail("data types and functions as arguments", line)
            if name in self.arguments:
                raise InputError(f"line {line}: %{name} is an argument twice; rename one")
            if len(self.arguments) == _MAX_ARGUMENTS:
                raise UnsupportedError(
                    f"it has over {_MAX_ARGUMENTS} arguments; submit it in parts"
                )
            if given:
                declared[name] = given
            self.arguments[name] = Value(name, "argument")
            return self.arguments[name]

        values = [argument(_tensor_name(v.name), v.type, v.line) for v in variables]
        shapes = self.translation.input_shapes({n: t.shape for n, t in declared.items()}, self.feed)
        for name, shape in shapes.items():
            self.arguments[name].assume(shape, declared[name].dtype)
        return values

    def enter(self, closure: _Closure, operands: list[Any]) -> Any:
        function = closure.function
        if function in self.active:
            return self.fail("recursion", self.line)
        if len(operands) != len(function.parameters):
            raise InputError(
                f"line {self.line}: the function takes {len(function.parameters)} arguments, "
                f"not {len(operands)}; correct the call"
            )
        scope = closure.scope.new_child()
        for variable, operand in zip(function.parameters, operands, strict=True):
            self.check(operand, variable.type, variable.line)
            scope[variable.name] = operand
        self.active.append(function)
        result = self.evaluate(function.body, scope, "output")
        self.active.pop()
        self.check(result, function.result_type, function.line)
        return result

    def step(self, depth: int) -> None:
        self.steps += 1
        if depth > MAX_DEPTH:
            raise too_deep(self.line)
        if self.steps > _MAX_STEPS:
            raise UnsupportedError(
                f"line {self.line}: the program unfolds into over {_MAX_STEPS:,} expressions; "
                "submit it in parts"
            )

    def evaluate(self, expression: syntax.Expression, scope: Scope, name: str) -> Any:
        self.line = getattr(expression, "line", self.line)
        self.depth += 1
        self.step(self.depth)
        result = self.visit(expression, scope, name)
        self.depth -= 1
        return result

    def visit(self, expression: syntax.Expression, scope: Scope, name: str) -> Any:
        match expression:
            case syntax.Block():
                return self.block(expression, scope.new_child(), name)
            case syntax.Call():
                return self.call(expression, scope, name)
            case syntax.NameReference():
                return self.look_up(expression.name, scope)
            case syntax.Pack():
                return tuple(self.evaluate(field, scope, name) for field in expression.fields)
            case syntax.Projection():
                return self.project(
                    self.evaluate(expression.operand, scope, name), expression.index
                )
            case syntax.Function():
                return _Closure(expression, scope)
            case syntax.Scalar():
                return constant(f"{name}.constant", scalar_array(expression), named=False)
            case syntax.Meta():
                return self.meta(expression)
            case syntax.Refused():
                failed = self.fail(expression.feature, expression.line)
                for part in expression.parts:
                    self.evaluate(part, scope, name)
                return failed

    def block(self, block: syntax.Block, scope: Scope, name: str) -> Any:
        for binding in block.bindings:
            variable, label = binding.variable, _tensor_name(binding.variable.name)
            if binding.value is None:
                (value,) = self.declare((variable,))
            else:
                value = self.evaluate(binding.value, scope, label)
                self.check(value, variable.type, variable.line)
            if isinstance(value, Value) and not value.named:
                value.name, value.named = label, True
            for index, part in enumerate(value if isinstance(value, tuple) else ()):
                if isinstance(part, Value) and not part.named:
                    part.name = f"{label}.{index}"
            if variable.name in scope:
                # Closures made so far must keep the old meaning.
                self.step(len(scope.maps) // MAX_DEPTH)
                scope = scope.new_child()
            scope[variable.name] = value
            self.aliases.add(label)
        return self.evaluate(block.result, scope, name)

    def look_up(self, spelled: str, scope: Scope) -> Any:
        name, indices = spelled, list[int]()
        while name not in scope:
            name, _, field = name.rpartition(".")
            if not (field.isdecimal() and len(field) < 10 and len(indices) < MAX_DEPTH):
                raise InputError(f"line {self.line}: {spelled:.80} is not defined; bind it first")
            indices.insert(0, int(field))
        value = scope[name]
        for index in indices:
            value = self.project(value, index)
        return value

    def project(self, value: Any, index: int) -> Any:
        if isinstance(value, Value) and value.kind == "failed":
            return value
        if not isinstance(value, tuple) or index >= len(value):
            raise InputError(f"line {self.line}: there is no field {index}; correct the projection")
        return value[index]

    def meta(self, meta: syntax.Meta) -> Value:
        if meta.key != CONSTANT:
            return self.fail(f"meta[{meta.key}]", meta.line)
        if meta.index not in self.constants:
            name = f"constant_{meta.index}"
            if self.table is not None and meta.index >= len(self.table):
                raise InputError(
                    f"line {meta.line}: the metadata has no constant {meta.index}; "
                    "print the model again"
                )
            value = (
                constant(name, self.table[meta.index]) if self.table else Value(name, "constant")
            )
            self.check(value, self.program.constant_types.get(meta.index), meta.line)
            self.constants[meta.index] = value
            if self.table is None:
                self.translation.notices.append(
                    "the file has no metadata table, so each meta[relay.Constant][N] "
                    "is a missing weight called constant_N"
                )
        return self.constants[meta.index]

    def call(self, call: syntax.Call, scope: Scope, name: str) -> Any:
        operands = [self.evaluate(operand, scope, name) for operand in call.operands]
        if not isinstance(call.callee, str):
            callee = self.evaluate(call.callee, scope, name)
            if isinstance(callee, _Closure):
                return self.enter(callee, operands)
            return self.fail("calls of anything but a function", call.line)
        op, place, result = call.callee, f"line {call.line}", None
        flat = [part for one in operands for part in (one if isinstance(one, tuple) else [one])]
        if op not in OPERATORS:
            self.translation.refusals.add(_unknown(op), place)
        elif not any(isinstance(part, Value) and part.kind == "failed" for part in flat):
            takes_tuple = op in ("concatenate", "stack")
            if not takes_tuple and not all(isinstance(part, Value) for part in operands):
                raise InputError(f"{place}: {op} takes tensors; pick a tuple's field with .0")
            attributes = call.attributes
            if op == "nn.batch_matmul" and not attributes.keys() & {"transpose_a", "transpose_b"}:
                attributes = attributes | {"transpose_b": self.is_transposed(operands, call)}
            result = self.translation.convert(OPERATORS[op], operands, attributes, name, op, place)
        if result is None:
            return stand_in(name, fixed_type(call.type))
        self.check(result, call.type, call.line)
        return result

    def is_transposed(self, operands: list[Value], call: syntax.Call) -> bool:
        """Whether a batch_matmul without attributes transposes its second operand, as until 0.8."""
        shapes = [value.type[0] for value in operands if value.type]
        if self.program.recent or [len(shape) for shape in shapes] != [3, 3]:
            return False
        if shapes[0][2] != shapes[1][2]:
            return False
        if shapes[1][1] == shapes[1][2] > 1:
            self.translation.notices.append(
                f"line {call.line}: nn.batch_matmul is read as transposing its second operand, as "
                "it does by default in TVM's API; write transpose_b=False if it should not"
            )
        return True

    def check(self, value: Any, declared: Type | None, line: int) -> None:
        # After a refusal, types are guesses.
        apply_type(value, declared, line, check=not self.translation.refusals)

    def fail(self, feature: str, line: int) -> Value:
        self.translation.refusals.add(feature, f"line {line}")
        return stand_in(feature, None)


def _tensor_name(variable: str) -> str:
    """The variable's name without its `%`, which only a numbered temporary keeps."""
    return variable if variable[1:].isdigit() else variable[1:]


def _unknown(op: str) -> str:
    if op in ("ref", "ref_read", "ref_write"):
        return f"references ({op})"
    return f"data types (constructor {op})" if op[0].isupper() else f"op {op}"
