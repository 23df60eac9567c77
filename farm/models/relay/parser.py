"""Parses Relay text into its syntax tree."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer_NonRecursive, UnexpectedCharacters, UnexpectedInput

from farm.errors import InputError, UnsupportedError
from farm.models.relay import syntax
from farm.models.relay.syntax import RelayModule, TensorType, Type

MAX_DEPTH = 100
CONSTANT = "relay.Constant"
_INFIX = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}
_WORDS = {"True": True, "False": False, "None": None, "nullptr": None, "true": True, "false": False}
_NUMBER = re.compile(r"(-?(?:[\d.]+(?:[eE][-+]?\d+)?|inf|nan))(?:([fiu])(\d*))?")
_COMMENT = re.compile(r"[ \t]*/\*(.*?)\*/|[ \t;]*(?://|#)([^\n]*)", re.DOTALL)
_TYPE_IN_COMMENT = re.compile(r"\s*ty=(.*?)(?: span=.*)?", re.DOTALL)
_COMMENTED_VARIABLE = re.compile(r": Tensor\[[^\]\n]{0,99}\] /\* ty=")
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")


@cache
def _grammar() -> Lark:
    options: dict[str, Any] = {"parser": "lalr", "lexer": "basic", "start": ["start", "comment"]}
    return Lark.open_from_package(__name__.rpartition(".")[0], "relay.lark", **options)


def parse_relay(text: str) -> RelayModule:
    builder = _Builder(text)
    builder.program.recent = _COMMENTED_VARIABLE.search(text) is not None
    parser = _grammar().parse_interactive(start="start")
    token = Token("", "", line=1, column=1)
    try:
        for token in _simplified(_tokens(text), builder.program):
            parser.feed_token(token)
    except UnexpectedCharacters as error:
        unclosed = text.startswith("/*", error.pos_in_stream)
        problem = "the comment never ends" if unclosed else f"unexpected {error.char!r}"
        raise _syntax_error(error.line, error.column, problem) from None
    except UnexpectedInput:
        raise _syntax_error(token.line, token.column, f"unexpected {token[:40]!r}") from None
    try:
        tree = parser.feed_eof(token)  # type: ignore[no-untyped-call]
    except UnexpectedInput:
        raise _syntax_error(token.line, token.end_column or 1, "the file ends early") from None
    builder.transform(tree)
    return builder.program


def _syntax_error(line: int | None, column: int | None, problem: str) -> InputError:
    return InputError(f"line {line}, column {column}: {problem}; give Relay text as TVM prints it")


def _tokens(text: str) -> Iterator[Token]:
    depth = 0
    for token in _grammar().lex(text):
        depth += (token in _OPENERS) - (token in _CLOSERS)
        if depth > MAX_DEPTH:
            raise too_deep(token.line)
        yield token


def too_deep(line: int | None) -> UnsupportedError:
    return UnsupportedError(
        f"line {line}: nesting passes the limit of {MAX_DEPTH} levels; bind the parts with let"
    )


def _simplified(tokens: Iterator[Token], program: RelayModule) -> Iterator[Token]:
    """Skips the inner syntax of devices, which change no result, and of data types."""

    def skip(closer: str) -> None:
        depth = 0
        for inner in tokens:
            depth += (inner in _OPENERS) - (inner in _CLOSERS)
            if inner == closer and depth <= 0:
                return

    for token in tokens:
        if token == "match":
            skip("}")
            yield token.update("MATCH")
        elif token in ("type", "extern"):
            name = next((word for word in tokens if word != "type"), token)
            program.data_types[str(name)] = token.line or 0
            if token == "type":
                skip("}")
        else:
            yield token
            if token in ("VirtualDevice", "SEScope"):
                skip(")")


@cache
def _parse_type(text: str) -> Type | None:
    parser = _grammar().parse_interactive(start="comment")
    try:
        for token in _tokens(text):
            parser.feed_token(token)
        tree = parser.feed_eof()  # type: ignore[no-untyped-call]
        parsed: Type = _Builder(text).transform(tree)
    except (UnexpectedInput, InputError):
        return None
    return parsed


def _number(text: str, line: int | None) -> tuple[int | float, str] | None:
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    digits, letter, width = match.groups()
    if len(digits) > 400:
        raise InputError(f"line {line}: a number has {len(digits)} digits; correct it")
    if letter != "f" and digits.lstrip("-").isdigit():
        return int(digits), f"{'uint' if letter == 'u' else 'int'}{width or 32}"
    return float(digits), f"float{width or 32}"


class _Builder(Transformer_NonRecursive[Token, Any]):
    """Builds the syntax tree, with one method for each rule of the grammar."""

    def __init__(self, text: str) -> None:
        super().__init__(visit_tokens=False)
        self.text, self.program = text, RelayModule()

    def __default__(self, data: str, children: list[Any], meta: Any) -> Any:
        # Lark would wrap a refusal from a method of the rule's own name in an error of its own.
        return getattr(self, f"_{data}")(*children)

    def _type_after(self, token: Token) -> Type | None:
        at = token.end_pos or 0
        while comment := _COMMENT.match(self.text, at):
            if match := _TYPE_IN_COMMENT.fullmatch(comment[1] or comment[2] or ""):
                return _parse_type(match[1]) if len(match[1]) < 10_000 else None
            at = comment.end()
        return None

    def _module(self, *definitions: tuple[Token, syntax.Function]) -> None:
        for name, function in definitions:
            if name in self.program.functions:
                raise InputError(f"line {name.line}: {name} is defined twice; keep one")
            self.program.functions[str(name)] = replace(function, line=name.line or 0)

    def _script(self, block: syntax.Block) -> None:
        self.program.functions["@main"] = syntax.Function((), None, block)

    def _comment(self, parsed: Type) -> Type:
        return parsed

    def _definition(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    def _signature(self, generic: Any, *parts: Any) -> syntax.Function:
        variables = tuple(part for part in parts[:-2] if isinstance(part, syntax.Variable))
        return syntax.Function(variables, parts[-2], parts[-1])

    def _function(self, keyword: Token, function: syntax.Function) -> syntax.Function:
        return replace(function, line=keyword.line or 0)

    def _variable(self, name: Token, device: Any, declared: Type | None) -> syntax.Variable:
        return syntax.Variable(str(name), declared or self._type_after(name), name.line or 0)

    def _block(self, *parts: Any) -> syntax.Block:
        return syntax.Block(parts[:-1], parts[-1])

    def _let(self, variable: syntax.Variable, value: Any = None) -> syntax.LetBinding:
        return syntax.LetBinding(variable, value)

    _free = _let

    def _temporary(self, name: Token, value: Any) -> syntax.LetBinding:
        return syntax.LetBinding(syntax.Variable(str(name), None, name.line or 0), value)

    def _infix(self, left: Any, operator: Token, right: Any) -> syntax.Call:
        return syntax.Call(_INFIX[operator], (left, right), {}, None, operator.line or 0)

    def _call(self, callee: Any, *parts: Any) -> syntax.Call:
        *parts_given, close = parts
        settings = [part for part in parts_given if isinstance(part, tuple)]
        line = callee.line if isinstance(callee, Token) else close.line
        if len(dict(settings)) < len(settings):
            raise InputError(f"line {line}: an attribute is given twice; keep one")
        operands = tuple(part for part in parts_given if not isinstance(part, tuple))
        callee = str(callee) if isinstance(callee, Token) else callee
        return syntax.Call(callee, operands, dict(settings), self._type_after(close), line or 0)

    def _pack(self, *fields: Any) -> syntax.Pack:
        return syntax.Pack(fields)

    def _project(self, operand: Any, field: Token) -> syntax.Projection:
        return syntax.Projection(operand, int(field[1:]), field.line or 0)

    def _branch(self, keyword: Token, *parts: Any) -> syntax.Refused:
        return syntax.Refused("control flow (if)", parts, keyword.line or 0)

    def _match(self, keyword: Token) -> syntax.Refused:
        return syntax.Refused("control flow over data types (match)", (), keyword.line or 0)

    def _reference(self, name: Token) -> syntax.NameReference:
        return syntax.NameReference(str(name), name.line or 0)

    def _word(self, word: Token) -> syntax.Expression:
        if word in ("True", "False"):
            return syntax.Scalar(word == "True", "bool", word.line or 0)
        if _NUMBER.fullmatch(word):
            return self._number(word)
        if word[0].isupper():
            return syntax.Refused(f"data types (constructor {word})", (), word.line or 0)
        raise _syntax_error(word.line, word.column, f"unexpected {word[:40]!r}")

    def _number(self, *tokens: Token) -> syntax.Scalar:
        last = tokens[-1]
        if not (number := _number("".join(tokens), last.line)):
            raise _syntax_error(last.line, last.column, f"{last[:40]!r} is not a number")
        commented = self._type_after(last)
        dtype = commented.dtype if isinstance(commented, TensorType) else number[1]
        return syntax.Scalar(number[0], syntax.held_type(dtype), last.line or 0)

    def _meta(self, token: Token) -> syntax.Meta:
        _, key, index = re.findall(r"[\w.]+", token)
        if key == CONSTANT and (commented := self._type_after(token)):
            self.program.constant_types.setdefault(int(index), commented)
        return syntax.Meta(key, int(index), token.line or 0)

    def _attribute(self, name: Token, value: Any) -> tuple[str, Any]:
        return str(name), value

    def _scalar(self, *tokens: Token) -> Any:
        text = "".join(tokens)
        if tokens[0].type == "STRING":
            return text[1:-1]
        number = _number(text, tokens[0].line)
        return number[0] if number else _WORDS.get(text, text)

    def _array(self, *items: Any) -> list[Any]:
        return list(items)

    def _record(self, *entries: Any) -> dict[str, Any]:
        """Devices, targets and layouts, none of which changes what is computed."""
        return {}

    _type_parameters = _record

    def _scalar_type(self, name: Token) -> Type:
        element = re.fullmatch(r"bool|(u?int|b?float)\d+(x\d+)?", name)
        return TensorType((), str(name)) if element else syntax.OtherType()

    def _tensor_type(self, extents: list[Any], dtype: Token) -> Type:
        def extent(given: Any) -> int | str:
            if isinstance(given, syntax.Meta):
                return f"{given.key}[{given.index}]"
            if type(given) not in (int, str):
                raise _syntax_error(dtype.line, dtype.column, f"{given!r} is not a dimension")
            return "" if given == "?" else given

        return TensorType(tuple(map(extent, extents)), syntax.held_type(str(dtype)))

    def _tuple_type(self, *fields: Type) -> Type:
        return fields

    def _other_type(self, *parts: Any) -> Type:
        return syntax.OtherType()
