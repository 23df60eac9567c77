"""Rewrites what earlier releases of MLIR wrote, since its parser reads only today's syntax.

Every line stays where it is, so that messages can name it.
"""

import re

STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'

_TRANSPOSED = {"a": ("k, m", "k, n"), "b": ("m, k", "n, k")}
_RENAMED = {
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "linalg.elemwise_unary": "linalg.elementwise",
    "linalg.elemwise_binary": "linalg.elementwise",
}
_FUNCTION = re.compile(
    r"(?<=linalg\.elementwise )\{[^{}\n]*?fun = #linalg\.\w+_fn<(\w+)>[^{}\n]*\}"
)
_BARE_EXPANSION = re.compile(
    r"(tensor\.expand_shape +%[\w$.#-]+ +\[[][\d, ]*\]) *(:\s*tensor<\w+>\s+into\s+tensor<(\w+)>)"
)
_LOCATION = re.compile(rf"{STRING}|//.*|(?P<start>^#loc\w* *= *loc\(|(?<=\s)loc\()", re.MULTILINE)
_PARENTHESIS = re.compile(rf"{STRING}|[()\n]")


def upgraded(text: str) -> str:
    text = re.sub(r"linalg\.(batch_)?matmul_transpose_([ab])\b", _as_matmul, text)
    text = re.sub(rf"(?:{'|'.join(map(re.escape, _RENAMED))})\b", lambda m: _RENAMED[m[0]], text)
    text = _FUNCTION.sub(r"kind=#linalg.elementwise_kind<\1>", text)
    text = _BARE_EXPANSION.sub(
        lambda m: f"{m[1]} output_shape [{', '.join(re.findall(r'([0-9]+)x', m[3]))}] {m[2]}", text
    )
    return _without_locations(text) if "loc(" in text else text


def _as_matmul(found: re.Match[str]) -> str:
    batch = "b, " if found[1] else ""
    indices = (*_TRANSPOSED[found[2]], "m, n")
    maps = ", ".join(f"affine_map<({batch}m, n, k) -> ({batch}{index})>" for index in indices)
    return f"linalg.{found[1] or ''}matmul indexing_maps = [{maps}]"


def _without_locations(text: str) -> str:
    """Drops the places in an exporter's source, for which MLIR would forget those in this file."""
    kept, position = [], 0
    for found in _LOCATION.finditer(text):
        if not found["start"] or found.start() < position:
            continue
        kept.append(text[position : found.start()])
        depth, position = 1, len(text)
        for token in _PARENTHESIS.finditer(text, found.end()):
            depth += (token[0] == "(") - (token[0] == ")")
            kept.append("\n" * (token[0] == "\n"))
            if not depth:
                position = token.end()
                break
    return "".join([*kept, text[position:]])
