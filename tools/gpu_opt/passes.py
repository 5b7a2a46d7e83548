"""Passes on the command line: a flag each, their options, and help taken from their source."""

import ast
import dataclasses
import difflib
import inspect
import json
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from xdsl.passes import ModulePass
from xdsl.universe import XDSL_UNIVERSE
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from ... import plugins
from ..common import UsageError
from ..plugin import PASSES

ALIASES = {"cse": "deduplicate", "dce": "remove-dead-code"}
"""The usual names, which the table can't hold because xDSL's own passes have them."""

# A comma separates options where `name=` follows it within the braces, and else a list's values.
_COMMA_BETWEEN_OPTIONS = re.compile(r",\s*(?=[\w-]+=[^{]*\})")
# xDSL takes a bare value only if it is a word or a number, which few files' names are.
_BARE_FILE = re.compile(r'(?<=[{,\s]tuning=)(?!")(.*?)(?=[,\s]+[\w-]+=|\})')
_OPTIONS = r"""(?P<text>\{(?:"[^"]*+"|[^}])*+\}|\[[^]]*\])"""
_NESTING = re.compile(rf"{_OPTIONS}|(?P<op>[\w.]+)\s*\(|\)")
_SEPARATORS = re.compile(rf"{_OPTIONS}|\s*,[,\s]*")
_ANCHORS = ("builtin.module", "func.func", "any")


@cache
def flagged_passes() -> dict[str, Callable[[], type[ModulePass]]]:
    """Ours, and then the plugins'."""
    return PASSES | plugins.factories("all_passes", PASSES)


class Option(NamedTuple):
    name: str
    default: str | None
    summary: str


def description(pass_class: type[ModulePass]) -> tuple[str, str]:
    """The first paragraph of the docstring as one line, and the rest."""
    summary, _, details = (inspect.getdoc(pass_class) or "").partition("\n\n")
    return " ".join(summary.split()), details


@cache
def options(pass_class: type[ModulePass]) -> list[Option]:
    docstrings = _attribute_docstrings(pass_class)
    return [
        Option(field.name.replace("_", "-"), _spelled(field.default), docstrings[field.name])
        for field in dataclasses.fields(pass_class)
    ]


def options_owner(name: str) -> str:
    """The last pass in the table that has all its options, under which they are listed once."""
    if name not in PASSES:
        return name
    own = set(options(PASSES[name]()))
    return next(other for other in reversed(PASSES) if own <= set(options(PASSES[other]())))


def _spelled(value: object) -> str | None:
    match value:
        case None | dataclasses.MISSING | ():
            return None
        case bool():
            return str(value).lower()
        case str():
            return value
        case _:
            return re.sub(r"[()' ]|,\)", "", repr(value))


def _attribute_docstrings(pass_class: type[ModulePass]) -> dict[str, str]:
    """The string after each field, which Python itself does not keep."""
    found = {field.name: "" for field in dataclasses.fields(pass_class)}
    for base in reversed(pass_class.__mro__):
        if found.keys().isdisjoint(inspect.get_annotations(base)):
            continue
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for statements in pairwise(ast.iter_child_nodes(definition)):
            match statements:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
                case _:
                    pass
    return found


def passes_help() -> str:
    lines = ["passes, which run in the order given (options go as --pass=name=value,name=value):"]
    for name, load in flagged_passes().items():
        flags = [name, *(alias for alias, target in ALIASES.items() if target == name)]
        lines.append(f"  {', '.join(f'--{flag}' for flag in flags):<26} {description(load())[0]}")
        if options(load()) and (owner := options_owner(name)) != name:
            lines.append(f"{'':<29}Takes the options of --{owner}.")
            continue
        for option in options(load()):
            default = f" Default: {option.default}." if option.default else ""
            lines.append(f"      {option.name + '=':<23}{option.summary}{default}")
    return "\n".join(lines) + "\n"


def expand_pass_flags(argv: Sequence[str]) -> list[str]:
    """Rewrite each `--pass=options` as `--passes=pass{options}`, which keeps their order."""
    expanded: list[str] = []
    rest = list(argv)
    while rest and rest[0] != "--":
        argument = rest.pop(0)
        flag, _, first = argument.partition("=")
        name = flag.removeprefix("--")
        if name == flag or ALIASES.get(name, name) not in flagged_passes():
            expanded.append(argument)
            continue
        settings = [first] if first else []
        while rest and _is_option_of(name, rest[0]):
            settings.append(rest.pop(0))
        expanded.append(f"--passes={name}{{{' '.join(settings)}}}")
    return expanded + rest


def _is_option_of(pass_name: str, argument: str) -> bool:
    key, equals, _ = argument.partition("=")
    return bool(equals) and key.replace("-", "_") in _field_names(_pass_class(pass_name))


def _field_names(pass_class: type[ModulePass]) -> list[str]:
    return [field.name for field in dataclasses.fields(pass_class)]


def _flattened(pipeline: str) -> str:
    """Without MLIR's nesting. Every pass here takes the module, and visits all its functions."""
    depths = [0]

    def unnest(match: re.Match[str]) -> str:
        if match["op"] and match["op"] not in _ANCHORS:
            raise UsageError(f"passes run on builtin.module or func.func, not on {match['op']}")
        depths.append(depths[-1] + bool(match["op"]) - (match[0] == ")"))
        return match["text"] or ","

    flat = _NESTING.sub(unnest, pipeline)
    if depths[-1] or min(depths) < 0:
        raise UsageError(f"the parentheses of the passes {pipeline!r} don't match")
    return _SEPARATORS.sub(lambda match: match["text"] or ",", flat).strip().strip(",")


def parse_passes(pipeline: str) -> list[ModulePass]:
    """The passes of `first,second{name=value name=value}`, bare or in `builtin.module(...)`."""
    quoted = _BARE_FILE.sub(lambda name: json.dumps(name[0], ensure_ascii=False), pipeline)
    try:
        specs = list(parse_pipeline(_COMMA_BETWEEN_OPTIONS.sub(" ", _flattened(quoted))))
    except (ArgSpecParseError, StopIteration):
        raise UsageError(
            f"can't read the passes {pipeline!r}; write them as first,second{{name=value}}"
        ) from None
    return [_instantiate(spec) for spec in specs]


def pass_names(listed: str) -> list[str]:
    """Of `first,second`, which may be aliases."""
    return [_pass_class(name.strip()).name for name in listed.split(",")]


def _pass_class(name: str) -> type[ModulePass]:
    load = flagged_passes().get(ALIASES.get(name, name)) or XDSL_UNIVERSE.all_passes.get(name)
    if load is None:
        close = difflib.get_close_matches(name, flagged_passes(), n=1)
        hint = f"did you mean {close[0]!r}?" if close else "gpu-opt --help lists them"
        raise UsageError(f"there is no pass {name!r}; {hint}")
    return load()


def _instantiate(spec: ArgSpec) -> ModulePass:
    pass_class = _pass_class(spec.name)
    known = [name.replace("_", "-") for name in _field_names(pass_class)]
    for name in spec.parameters:
        if name.replace("_", "-") not in known:
            takes = ", ".join(known) or "none"
            raise UsageError(f"{spec.name} has no option {name!r}; it takes {takes}")
    try:
        return pass_class.from_spec(ArgSpec(pass_class.name, spec.parameters))
    except ValueError as error:
        raise UsageError(f"bad option in {spec}: {error}") from None
