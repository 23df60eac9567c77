"""Seeded round trips through a printer in TVM's styles, and seeded damage to what it prints."""

import random
import re

import pytest

from farm.errors import InputError
from farm.graph import GraphBuilder, rebuild
from tests.models.helpers import relay
from tests.models.test_relay import FORMS
from tests.models.test_relay_operators import CASES, SIGNATURE

SPELLINGS = {"concat": "concatenate", "permute_dims": "transpose", "nn.leakyrelu": "nn.leaky_relu"}
KEYS = {"min": "a_min", "max": "a_max", "shape": "newshape"}
DEFAULTS = {"strides": (1, 1), "dilation": (1, 1), "groups": 1, "ceil_mode": False, "alpha": 0.25}


def random_graph(rng):
    builder = GraphBuilder()
    x = builder.input("data", (rng.randint(1, 2), rng.randint(1, 4), 9, 8))
    for index in range(rng.randint(1, 8)):
        name = rng.choice(["x{}", "layer.{}", "a/b_{}", "n::m{}", "t{}:0"]).format(index)
        sliding = {
            "strides": (rng.randint(1, 2), rng.randint(1, 2)),
            "padding": tuple(rng.randint(1, 2) for _ in range(4)),
        }
        size = rng.randint(1, 3), rng.randint(1, 3)
        op, others, attributes = rng.choice(
            [
                ("nn.conv2d", ["weight"], sliding),
                ("nn.max_pool2d", [], {"pool_size": size, **sliding}),
                ("nn.avg_pool2d", [], {"pool_size": size, "count_include_pad": True, **sliding}),
                ("nn.leakyrelu", [], {"alpha": rng.choice([0.25, 1e-05])}),
                ("clip", [], {"min": -rng.random(), "max": 6.0}),
                ("concat", [x], {"axis": rng.randint(-4, 3)}),
                ("permute_dims", [], {"axes": tuple(rng.sample(range(4), 4))}),
                ("multiply", [x], {}),
                ("tanh", [], {}),
            ]
        )
        if op == "nn.conv2d":
            others = [builder.parameter(f"w{index}", (3, builder.shape(x)[1], *size))]
        x = builder.emit(op, x, *others, name=name, **attributes)
    return builder.finish(x)


def printed(graph, rng):
    def type_of(name):
        return f"Tensor[{graph.tensors[name].shape}, float32]"

    def setting(value):
        return (
            f"{value}f"
            if isinstance(value, float)
            else list(value)
            if isinstance(value, tuple)
            else value
        )

    use_let, lines = rng.random() < 0.5, []
    comment = rng.choice(["", " /* ty={} */", " /* ty={} span=from_string:3:7 */"])
    for node in graph.nodes:
        operands = ", ".join(f"%{name}" for name in node.inputs)
        parts = [f"({operands})" if node.op == "concat" else operands] + [
            f"{KEYS.get(key, key)}={setting(value)}"
            for key, value in node.attributes.items()
            if DEFAULTS.get(key) != value or rng.random() < 0.3
        ]
        target = f"let %{node.output}: {type_of(node.output)}" if use_let else f"%{node.output}"
        call = f"{SPELLINGS.get(node.op, node.op)}({', '.join(parts)})"
        lines.append(f"  {target} = {call}{comment.format(type_of(node.output))};")
    header = rng.choice(["", "v0.0.4\n", '#[version = "0.0.5"]\n']) + rng.choice(
        ["fn ", "def @main"]
    )
    signature = ", ".join(f"%{name}: {type_of(name)}" for name in graph.sources)
    return "\n".join([f"{header}({signature}) {{", *lines, f"  %{graph.outputs[0]}", "}"])


def test_a_printed_graph_reads_back_the_same():
    for seed in range(150):
        rng = random.Random(seed)
        graph = random_graph(rng)
        assert relay(printed(graph, rng)).graph == graph, f"seed {seed}"


def test_no_truncated_function_is_accepted():
    rng = random.Random(1)
    text = printed(random_graph(rng), rng)
    for length in range(0, len(text), 5):
        with pytest.raises(InputError, match=r"^line \d+"):
            relay(text[:length])


TEXTS = [*FORMS.values(), *(f"fn ({SIGNATURE}) {{ {call} }}" for call in CASES)]
ODD = [
    "-1",
    "0",
    "99999999999",
    "1e99f",
    "nanf",
    "None",
    '"x"',
    "[]",
    "[[1]]",
    "?",
    "()",
    "%x",
    "True",
]


def mutated(seed):
    rng = random.Random(seed)
    tokens = re.findall(r"[%@]?[\w.]+|\s+|.", rng.choice(TEXTS))
    for _ in range(rng.randint(1, 2)):
        # Most changes go to the values near the end, where the calls are, to get past the parser.
        values = [at for at, token in enumerate(tokens) if re.match(r"[%\d]", token)][-10:]
        at = rng.choice(values) if rng.random() < 0.7 else rng.randrange(len(tokens))
        tokens[at] = rng.choice(["", rng.choice(tokens), rng.choice(ODD), rng.choice(ODD)])
    return "".join(tokens)


def test_damaged_text_gives_a_valid_graph_or_a_refusal():
    accepted = 0
    for seed in range(1000):
        try:
            graph = relay(mutated(seed)).graph
        except InputError:
            continue
        accepted += 1
        assert rebuild(graph).tensors == graph.tensors, f"seed {seed}"
    assert 50 < accepted < 950
