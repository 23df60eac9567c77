import base64
import json
import struct

import numpy as np
import pytest

from farm.errors import InputError, UnsupportedError
from farm.models import load_model
from farm.models.relay.reader import MAX_PROGRAM_BYTES
from tests.models.helpers import evaluate, noise, relay
from tests.support import outside_data

T = "Tensor[(2, 3), float32]"
FORMS = {
    "let": f"fn (%x: {T}) {{ let %a: float32 = -2f; let %b = multiply(%x, %a); nn.relu(%b) }}",
    "0.0.4": f"""v0.0.4
        def @main(%x: {T}) -> {T} {{
          %0 = multiply(%x, -2f /* ty=float32 */) /* ty={T} */;
          nn.relu(%0) /* ty={T} */
        }}
        // meta data omitted. you can use show_meta_data=True to include meta data""",
    "spans": f"""#[version = "0.0.5"]
        def @main(%x {{virtual_device=VirtualDevice(device_type=1, virtual_device_id=0,
            target=Target(id=55d1, kind='llvm', attrs={{'link-params': (bool)0}}))}}:
            {T} /* ty={T} span=/a/Mul.x:0:0 */,
            hash="a1", Primitive=1) -> {T} {{
          %0 = multiply(%x, -2e+00f /* ty=float32 span=aten::mul_0:0:0 */) /* from_string */;
          nn.relu(%0) /* ty={T} span=/a/Relu:0:0 */
        }}""",
    "no semicolons": f"""fn (%x: {T})
            -> {T} {{
          %0 = multiply(%x, -2f) # ty={T}
          %1 = nn.relu(%0)
          %1
        }}""",
    "free variables": f"free_var %x: {T};\n%0 = multiply(%x, -2f);\nnn.relu(%0)",
    "fused": f"""def @main(%x: {T}) {{
          %1 = fn (%p0: {T}, %p1: float32, Primitive=1) -> {T} {{
            %0 = multiply(%p0, %p1);
            nn.relu(%0)
          }} /* ty=fn ({T}, float32) -> {T} */;
          %1(%x, -2f)
        }}""",
    "helpers": f"""def @scale(%v, %by) {{ %v * %by }}
        def @main(%x: {T}) {{ nn.relu(@scale(@scale(%x, 2f), -1f)) }}""",
    "tuples": f"""fn (%x: {T}) {{
          %0 = nn.dropout(%x, rate=0.5f);
          %1 = (%0.0, (-2f,));
          let %y = (let %z = %1.1; multiply(%1.0, %z.0));
          (nn.relu(%y),).0
        }}""",
    "shadowing": f"fn (%x: {T}) {{ let %x = multiply(%x, -2f); let %x = nn.relu(%x); %x }}",
    "prelude": f"""type List[A] {{ Cons(A, List[A]), Nil, }}
        type Option[A] {{ Some(A), None, }}
        type Tree[A] {{ Rose(A, List[Tree[A]]), }}
        def @hd[A](%xs: List[A]) -> A {{ match? (%xs) {{ Cons(%x: A, _) => {{ %x }}, }} }}
        def @main(%x: {T}) {{ nn.relu(multiply(%x, -2f)) }}""",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_same_function(form):
    x = noise(2, 3)
    np.testing.assert_array_equal(evaluate(relay(FORMS[form]), x=x), [np.maximum(-2 * x, 0)])


@pytest.mark.parametrize(
    "name",
    ["input.1", "gpu_0/data_0", "onnx::Conv_12", "x:0", "my-input", "a/b;c/d", "größe", "type"],
)
def test_odd_names_are_kept(name):
    assert relay(f"fn (%{name}:{T}) {{ negative(%{name}) }}").graph.inputs == (name,)


def test_outputs_take_the_names_of_their_variables():
    model = relay(f"fn (%x: {T}) {{ let %a = abs(%x); %1 = exp(%a); (%a, %1, tanh(%1), %x) }}")
    assert model.graph.outputs == ("a", "%1", "output_2", "output_3")


def test_weights_are_told_from_data_and_take_their_types_from_their_use():
    graph = relay("""
    fn (%data: Tensor[(1, 3, 8, 8), float32], %w, %b, %g, %beta, %m, %v, %fc, %skip) {
        %0 = nn.bias_add(nn.conv2d(%data, %w, channels=4, kernel_size=[3, 2]), %b);
        %1 = nn.batch_norm(%0, %g, %beta, %m, %v);
        nn.dense(nn.batch_flatten(add(%1.0, %skip)), %fc, units=5)
    }""").graph
    assert graph.inputs == ("data", "skip")
    assert graph.parameters == ("w", "b", "g", "beta", "m", "v", "fc")
    assert [graph.tensors[name].shape for name in ("w", "v", "fc")] == [
        (4, 3, 3, 2),
        (4,),
        (5, 168),
    ]


def test_the_data_path_of_a_second_operand_is_not_taken_for_weights():
    graph = relay(f"fn (%q: {T}, %k: {T}) {{ nn.dense(%q, sigmoid(%k)) }}").graph
    assert graph.inputs == ("q", "k")


WITH_META = (
    f"def @main(%x: {T}) {{ add(%x, meta[relay.Constant][0] /* ty=Tensor[(3), float32] */) }}\n"
)


def test_a_constant_without_its_table_is_a_missing_weight(tmp_path):
    (tmp_path / "m.relay").write_text(WITH_META)
    model = load_model(str(tmp_path / "m.relay"))
    assert (model.graph.parameters, model.values) == (("constant_0",), {})
    assert "meta[relay.Constant][N]" in model.notices[0]
    assert model.notices[1] == "no values for 'constant_0'; they are generated from the seed"


@pytest.mark.parametrize("marker", ["#[metadata]", "METADATA:"])
def test_a_table_gives_the_constants(marker):
    header = struct.pack("<QQiiiBBHqq", 0xDD5E40F096B4A13F, 0, 1, 0, 1, 2, 32, 1, 3, 12)
    table = {
        "root": 1,
        "nodes": [
            {"type_key": ""},
            {"type_key": "Map", "keys": ["relay.Constant"], "data": [2]},
            {"type_key": "Array", "data": [3]},
            {"type_key": "relay.Constant", "attrs": {"data": "0"}},
        ],
        "b64ndarrays": [base64.b64encode(header + struct.pack("<3f", 1, 2, 3)).decode()],
    }
    text = f"{WITH_META}{marker}\n{json.dumps(table)}"
    assert relay(text).values["constant_0"].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="in the metadata section: line 3"):
        relay(text[:-9])


@pytest.mark.parametrize("declared", [": Tensor[(1, ?), float32]", ""])
def test_unsupported_ops_come_before_a_question_about_inputs(declared):
    with pytest.raises(UnsupportedError) as caught:
        relay(f"fn (%x{declared}) {{ tan(tan(nn.relu(%x))) }}")
    listed, question = str(caught.value).splitlines()[1:]
    assert listed == "  op tan (2 times, first at line 1)"
    assert question.startswith("after that: ")
    assert "'x'" in question


def test_every_unsupported_part_is_listed_at_once():
    with pytest.raises(UnsupportedError) as caught:
        relay(f"""def @main(%x: {T}) {{
            %0 = tan(%x) /* ty={T} */;
            %1 = nn.pad(%0, 0f, pad_width=[[0, 0], [1, 1]], pad_mode="mirror");
            %2 = argsort(%1);
            %3 = tan(%2);
            (%3, cast(%x, dtype="int64"), nn.relu(%x, leak=1))
        }}""")
    assert str(caught.value).splitlines()[1:] == [
        "  op tan (line 2, line 5)",
        "  nn.pad: mode 'mirror' is unknown (line 3)",
        "  op argsort (line 4)",
        "  cast: the result is int64, not float32 or an integer of 8 to 32 bits (line 6)",
        "  nn.relu: attribute 'leak' is unknown (line 6)",
    ]


@pytest.mark.parametrize(
    ("text", "features"),
    [
        (f"fn (%x: {T}) {{ if (True) {{ %x }} else {{ abs(%x) }} }}", ["control flow (if)"]),
        (f"def @main(%x: {T}) {{ @main(abs(%x)) }}", ["recursion"]),
        (
            f"fn (%x: {T}) {{ let %f = fn () {{ if (False) {{ %x }} else {{ %f() }} }}; %f() }}",
            ["control flow (if)", "recursion"],
        ),
        (
            f"type L {{ Nil, }} def @main(%x: {T}) {{ match (Nil) {{ Nil => %x, }} }}",
            ["data types (type L)", "control flow over data types (match)"],
        ),
        (f"fn (%x: {T}) {{ ref_read(ref(%x)) }}", ["references (ref)", "references (ref_read)"]),
    ],
)
def test_control_flow_recursion_and_data_types_are_refused_by_name(text, features):
    with pytest.raises(UnsupportedError) as caught:
        relay(text)
    assert str(caught.value).splitlines()[1:] == [f"  {one} (line 1)" for one in features]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("abs(%x", "line 2, column 8: unexpected '}'; give Relay text as TVM prints it"),
        ("abs(%y)", "line 2: %y is not defined; bind it first"),
        ("%x.0", "line 2: there is no field 0; correct the projection"),
        (
            "abs(%x) /* oops",
            "line 2, column 9: the comment never ends; give Relay text as TVM prints it",
        ),
        (
            "abs(%x) /* ty=Tensor[(3, 2), float32] */",
            "line 2: the type is given as float32 [3, 2], but it is float32 [2, 3]; "
            "correct the type or the operands",
        ),
        (
            "add(%x, transpose(%x))",
            "line 2: add: shapes [2, 3] and [3, 2] do not broadcast; correct the model",
        ),
        (
            f"split(%x, indices_or_sections=2) /* ty=({T}, {T}, {T}) */",
            "line 2: the type is given as a tuple of 3, but it is a tuple of 2; "
            "correct the type or the operands",
        ),
        (
            "sum(%x, axis=[0], exclude=FALSE)",
            "line 2: sum: exclude is 'FALSE'; give True or False",
        ),
        (
            "copy(data=3)",
            "line 2: copy: an operand is missing, or is not a tensor; correct the model",
        ),
        ("add(%x, 4294967296)", "line 2: 4294967296 is not a value of int32; correct it"),
        (
            "clip(%x, a_min=0f)",
            "line 2: clip: missing a required argument: 'a_max'; correct the model",
        ),
    ],
)
def test_mistakes_are_named_with_their_line(body, message):
    with pytest.raises(InputError) as caught:
        relay(f"fn (%x: {T}) {{\n{body} }}")
    assert str(caught.value).replace("keyword-only ", "") == message


DOUBLING = "".join(f"def @f{n}(%x) {{ @f{n + 1}(@f{n + 1}(%x)) }}\n" for n in range(30))
ZEROS = 'zeros(shape=[{}], dtype="int32")'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"fn (%x: {T}) {{ {'abs(' * 100_000}", "nesting passes the limit of 100 levels"),
        (f"fn (%x: {T}) {{ %x{' + %x' * 2000} }}", "nesting passes the limit of 100 levels"),
        (f"{DOUBLING} def @f30(%x) {{ %x }} def @main(%x: {T}) {{ @f0(%x) }}", "unfolds into over"),
        (" " * (MAX_PROGRAM_BYTES + 1), "over the limit of 4 MiB"),
        ("fn (%x: Tensor[(99999, 99999), int8]) { abs(%x) }", "268,435,456 elements"),
        (f"fn (%x: ({'int8, ' * 5001})) {{ %x.0 }}", "over 5000 arguments"),
        (f"fn (%x: {T}) {{ concatenate(({'%x, ' * 257})) }}", "join at most 256 at a time"),
        (f"fn () {{ ({ZEROS.format(2)}, {ZEROS.format(1 << 28)}) }}", "constants pass the limit"),
    ],
    ids=["calls", "infix", "inlining", "text", "tensor", "arguments", "operands", "constants"],
)
def test_limits_are_enforced(text, message):
    with pytest.raises(UnsupportedError, match=message):
        relay(text)


def test_a_comment_that_nests_too_deeply_is_no_type():
    with pytest.raises(InputError, match="'x' has no type"):
        relay(f"fn (%x /* ty={'(' * 3000}int8{')' * 3000} */) {{ abs(%x) }}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "M.RELAY").write_text(FORMS["0.0.4"], encoding, newline="\r\n")
    assert load_model(str(tmp_path / "M.RELAY")).graph == relay(FORMS["0.0.4"]).graph


def test_the_integer_vgg_has_one_input_and_its_declared_result():
    graph = load_model(str(outside_data("relay/vgg13-bn-int32.relay"))).graph
    assert graph.inputs == ("data",)
    assert graph.tensors[graph.outputs[0]].shape == (5, 10)
