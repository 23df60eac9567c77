"""The edits of reduction, on text alone."""

from pathlib import Path

import pytest

from farm.calyx import parse_source
from farm.diagnose.reduction import edits
from farm.diagnose.reduction.circuits import Circuit, read_signatures
from tests.diagnose.planted import ADD_ONE, IMPORTS, LOOPING


@pytest.fixture
def circuit(compiler):
    files = Path(compiler.library, "primitives").rglob("*.futil")
    library = read_signatures(file.read_text() for file in files)
    return lambda text: Circuit(parse_source(text).write(prune=False), library)


def flat(circuit):
    return " ".join(circuit.text.split())


@pytest.mark.parametrize(
    ("right", "wrong", "undriven"),
    [
        ("load; store;", "load; store;", set()),
        ("add.right = 32'd1;", "", {"add.right"}),
        ("out.addr0 = 1'd0;", "", {"out.addr0"}),
        ("a.in = given.read_data; a.write_en = 1'd1;", "", {"a"}),
        ("a.in = given.read_data;", "a.in = add.out;", {"add.left", "add.right"}),
    ],
)
def test_a_read_of_what_nothing_drives_is_found(circuit, right, wrong, undriven):
    assert circuit(ADD_ONE.replace(right, wrong)).undriven_reads == undriven


def test_an_input_that_no_caller_drives_is_found(circuit):
    assert circuit(LOOPING.replace("word = 32'd7", "")).undriven_reads == {"copier.word"}


def test_tidying_takes_away_nesting_and_all_that_is_unused(circuit):
    nested = "seq { par { seq { store; } } if a.done { } seq { } }"
    tidy = circuit(
        LOOPING.split("control { seq { load;")[0] + f"control {{ {nested} }} }}"
    ).tidied()
    assert flat(tidy).endswith("control { store; } }")
    assert "add.left = 32'd0;" in tidy.text
    assert not any(word in tidy.text for word in ("given", "copy", "std_reg", "load"))


def test_dead_logic_can_go_while_the_nesting_stays(circuit):
    text = LOOPING.split("control { seq { load;")[0] + "control { seq { seq { store; } } } }"
    tidy = circuit(text).tidied(flatten=False)
    assert flat(tidy).endswith("control { seq { seq { store; } } } }")
    assert "std_reg" not in tidy.text


def test_a_component_is_inlined_with_its_bindings(circuit):
    (inlined,) = edits.inlinings(circuit(LOOPING))
    text = flat(inlined.tidied())
    assert "group put { a.in = 32'd7; a.write_en = 1'd1; put[done] = a.done; }" in text
    assert "seq { load; put; store; }" in text
    assert "copy" not in text


def test_a_tap_stores_an_inner_value_at_its_own_width(circuit):
    text = """component main() -> () {
      cells { @external m = comb_mem_d1(8, 1, 1); sum = std_add(4); wide = std_pad(4, 8); }
      wires { static<1> group g {
        sum.left = 4'd1; sum.right = 4'd2; wide.in = sum.out;
        m.addr0 = 1'd0; m.write_data = wide.out; m.write_en = 1'd1;
      } }
      control { g; }
    }"""
    whole = circuit(IMPORTS + text)
    tapped = edits.edited(whole, edits.taps(whole)).tidied().text
    assert "comb_mem_d1(4, 1, 1)" in tapped
    assert "m.write_data = sum.out;" in tapped
    assert "wide" not in tapped
