"""What programs written against the release use is still there, and means the same."""

import inspect
import json
import pickle
import re
import typing
from importlib.metadata import entry_points

import click
import msgspec
import pytest

from farm import api
from tests.golden import internals
from tests.golden.released import INPUTS, released, within
from tests.support import ROOT, farm

EXPECTED = released("surface")


def plain(value):
    return json.loads(msgspec.json.encode(value))


def parameters(function):
    return [
        {"name": p.name, "kind": p.kind.name, "default": "" if p.default is p.empty else p.default}
        for p in inspect.signature(function).parameters.values()
    ]


def result_records(record=api.RunResult):
    """The classes that a result is made of, by name."""
    found = {record.__name__: record}
    for field in msgspec.structs.fields(record):
        for kind in (field.type, *typing.get_args(field.type)):
            if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
                found |= result_records(kind)
    return found


def record_fields(record):
    """The default of each field, or `required`."""
    return {
        field.name: "required"
        if field.required
        else plain(field.default_factory() if field.default is msgspec.NODEFAULT else field.default)
        for field in msgspec.structs.fields(record)
    }


def find_command(name):
    command = internals.command_line()
    for word in name.split()[1:]:
        command = command.get_command(click.Context(command), word)
        assert command, f"`{name}` is gone"
    return command


def describe_parameter(parameter):
    facts = parameter.to_info_dict()
    described = {
        "required": facts["required"],
        "values": 0 if facts.get("is_flag") else facts["nargs"],
        "repeats": facts["multiple"],
        "choices": list(facts["type"].get("choices", ())),
    }
    if isinstance(facts["default"], str | int | float) and facts["default"]:
        described["default"] = facts["default"]
    return described


def describe_command(name):
    """Options by each of their spellings, and arguments by their positions."""
    given = find_command(name).params
    arguments = [p for p in given if isinstance(p, click.Argument)]
    options = [p for p in given if isinstance(p, click.Option)]
    return {f"argument {n}": describe_parameter(p) for n, p in enumerate(arguments, 1)} | {
        spelling: describe_parameter(p) for p in options for spelling in p.opts + p.secondary_opts
    }


def alert_names():
    return re.findall(r"alert: (\w+)", (ROOT / "monitoring/rules.yml").read_text())


def make_targets():
    return re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)


def test_the_api_exports_what_it_did():
    assert set(EXPECTED["api"]) <= set(api.__all__)
    assert all(hasattr(api, name) for name in EXPECTED["api"])
    assert issubclass(api.InputError, api.FarmError)
    assert issubclass(internals.unsupported_error(), api.InputError)


@pytest.mark.parametrize("name", EXPECTED["functions"])
def test_a_function_takes_the_arguments_that_it_took(name):
    old, new = EXPECTED["functions"][name], parameters(getattr(api, name))
    assert [parameter for parameter in new if parameter in old] == old
    assert new[0] == old[0]
    signature = inspect.signature(getattr(api, name))
    signature.bind(*["x" for p in old[:1] if not p["default"]])


def test_the_options_of_submit_keep_their_names_and_defaults():
    """Stored requests leave defaults out, so another default would change what old runs meant."""
    old = EXPECTED["options of submit"]
    assert within(old, plain(internals.request_defaults())) == old


def test_a_refusal_is_an_input_error():
    with pytest.raises(api.InputError):
        api.submit("mlp", no_such_option=1)
    with pytest.raises(api.InputError):
        api.submit(INPUTS / "missing.onnx")


def test_verdicts_keep_their_values_order_and_exit_codes():
    old = EXPECTED["verdicts"]
    new = [[verdict.name, verdict.value, verdict.exit_code] for verdict in api.Verdict]
    assert [row for row in new if row in old] == old
    assert api.Verdict.PASS == "pass"


@pytest.mark.parametrize("name", EXPECTED["records"])
def test_a_record_keeps_its_fields_and_defaults(name):
    old, new = EXPECTED["records"][name], record_fields(result_records()[name])
    assert within(old, new) == old
    assert "required" not in [new[field] for field in new if field not in old]


@pytest.mark.parametrize("name", EXPECTED["pickled names"])
def test_a_class_is_where_a_pickle_looks_for_it(name):
    module, _, attribute = name.rpartition(".")
    public = {**vars(api), **result_records(), "UnsupportedError": internals.unsupported_error()}
    assert pickle.loads(f"c{module}\n{attribute}\n.".encode()) is public[attribute]


@pytest.mark.parametrize("name", EXPECTED["commands"])
def test_a_command_takes_what_it_took(name):
    old, new = EXPECTED["commands"][name], describe_command(name)
    assert set(old) <= set(new)
    for spelling, now in new.items():
        was = old.get(spelling)
        assert not now["required"] or (was and was["required"]), spelling
        if was:
            assert now["values"] == was["values"] or now["values"] == -1, spelling
            assert now["repeats"] >= was["repeats"], spelling
            assert not now["choices"] or set(was["choices"]) <= set(now["choices"]), spelling
            assert "default" not in was or now.get("default") == was["default"], spelling


def test_an_installed_script_finds_its_entry_point():
    (script,) = entry_points(group="console_scripts", name="farm")
    assert script.value == "farm.cli.main:main"
    assert callable(script.load())


def test_alerts_and_make_targets_keep_their_names():
    assert set(EXPECTED["alerts"]) <= set(alert_names())
    assert set(EXPECTED["make targets"]) <= set(make_targets())


def test_a_cocotb_test_of_the_release_runs(workspace):
    options = ("--target", "cocotb", "--runtime", "native", "--no-cache", "--json")
    tests = ("--cocotb-tests", INPUTS / "bench_user.py")
    done = farm("submit", INPUTS / "double-int32.json", *options, *tests, home=workspace.home)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "pass"), done.stdout
