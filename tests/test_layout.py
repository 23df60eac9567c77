"""The rules of the source's layout that import-linter cannot hold."""

import ast
from collections import defaultdict

from tests.support import ROOT

MODULES = {path: ast.parse(path.read_text()) for path in sorted((ROOT / "farm").rglob("*.py"))}


def front_door(package):
    stub = ast.parse((ROOT / "farm" / package / "__init__.pyi").read_text())
    return {alias.name for node in stub.body for alias in node.names}


def test_packages_use_each_other_through_their_front_doors():
    intrusions = []
    for path, module in MODULES.items():
        for node in ast.walk(module):
            if isinstance(node, ast.ImportFrom) and node.module.count(".") > 1:
                top, package, inner, *_ = node.module.split(".")
                foreign = top == "farm" and ROOT / "farm" / package not in path.parents
                if foreign and inner not in front_door(package):
                    intrusions.append(f"{path.relative_to(ROOT)}: {node.module}")
    assert intrusions == []


def test_no_class_name_means_two_things():
    places = defaultdict(list)
    for path, module in MODULES.items():
        for node in module.body:
            if isinstance(node, ast.ClassDef):
                places[node.name].append(str(path.relative_to(ROOT)))
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
