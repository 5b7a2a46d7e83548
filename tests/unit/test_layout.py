"""The folders' order, and the wheel's contents."""

import ast
import graphlib
import tomllib
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[2]
FLOORS = ["dialects", "reference", "frontend", "passes", "lowering", "runtime", "api", "tools"]


def module_name(path):
    return ".".join(["tflgpu", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(
        ".__init__"
    )


FILES = {module_name(path): path for floor in FLOORS for path in (ROOT / floor).rglob("*.py")}


def imports_of(name):
    package = name if FILES[name].name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(FILES[name].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            named = (f"{source}.{alias.name}" for alias in node.names)
            yield from {each if each in FILES else source for each in named} & FILES.keys()


IMPORTS = {name: set(imports_of(name)) for name in FILES}


def floor_of(name):
    return name.split(".")[1]


def test_no_files_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(FILES)


def test_no_import_runs_upward_and_the_runtime_needs_no_lowering():
    wrong = [
        (name, used)
        for name, all_used in IMPORTS.items()
        for used in all_used
        if FLOORS.index(floor_of(used)) > FLOORS.index(floor_of(name))
        or (floor_of(name), floor_of(used)) == ("runtime", "lowering")
    ]
    assert wrong == []


def test_the_wheel_holds_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    packages = {name for name, path in FILES.items() if path.name == "__init__.py"}
    assert set(listed["packages"]) == {"tflgpu", *packages}
