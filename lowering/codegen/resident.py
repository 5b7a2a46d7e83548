"""Writes one kernel that calls the bodies of many, from their sources as they stand."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...dialects.layout import round_up
from ...dialects.tensors import Shape
from .ctext import cl_file

ALIGNMENT = 64
"""Of each array in local memory: that of the widest vector."""
_LARGE_ALIGNMENT = 1024

_PARAMETERS = re.compile(r"^#define PARAMETERS ((?:.*\\\n)*.*)", re.MULTILINE)
_ENTRY = re.compile(r"^KERNEL\(\w+\) \w+\(PARAMETERS\) \{", re.MULTILINE)
_LOCAL = re.compile(r"^ *local (\S+) (\w+(?:\[[^=;]*\]|, \w+)*);", re.MULTILINE)
_LARGE_LOCAL = re.compile(r"^ *LARGE_LOCAL\((\w+), .*", re.MULTILINE)
_FUNCTION = re.compile(r"^INLINE \S+ (\w+)\(", re.MULTILINE)
_TYPE = re.compile(r"^typedef (?:[^{;]*\{[^}]*\}|\w+) (\w+)", re.MULTILINE)
_MACRO = re.compile(r"^#define (\w+)", re.MULTILINE)
_STRING_OR_WORD = re.compile(r'"[^"\n]*"|\w+')


def can_be_joined(source: str) -> bool:
    """Whether the kernel says so, and has arguments that another kernel can pass on."""
    is_willing = "\n#define JOINABLE 1\n" in source and "\n#define STAYS_ALONE 1\n" not in source
    parameters = _PARAMETERS.search(source) if is_willing else None
    return parameters is not None and not re.search("constant |image2d_t", parameters[1])


def local_room(source: str, local_bytes: int) -> int:
    """What a kernel's local arrays take in the joint kernel, where each is aligned."""
    if "\n#define SM_90A " in source:
        return round_up(local_bytes, _LARGE_ALIGNMENT)
    arrays = sum(len(_declarators(found[2])) for found in _LOCAL.finditer(source))
    return round_up(local_bytes + ALIGNMENT * (arrays - 1), ALIGNMENT) if arrays else 0


def _declarators(text: str) -> list[tuple[str, str]]:
    """Each name, and its sizes in brackets."""
    return re.findall(r"(?:^|, )(\w+)((?:\[[^\]]*\])*)", text)


def _from_pool(declaration: re.Match[str]) -> str:
    type_, lines = declaration[1], list[str]()
    for name, sizes in _declarators(declaration[2]):
        inner, pointer = sizes.partition("]")[2], name if sizes else f"{name}_at"
        lines += [
            f"  local {type_} (*const {pointer}){inner} = (local void *)(pool + POOL_TAKEN);",
            f"  enum {{ after_{name} = POOL_TAKEN + sizeof({type_}{sizes}) }};",
            f"  typedef char {name}_fits[after_{name} <= POOL_ROOM ? 1 : -1];",
            "#undef POOL_TAKEN",
            f"#define POOL_TAKEN ((after_{name} + {ALIGNMENT - 1}) / {ALIGNMENT} * {ALIGNMENT})",
            *([] if sizes else [f"#define {name} (*{pointer})"]),
        ]
    return "\n".join(lines)


@dataclass(frozen=True)
class Body:
    """A kernel and its grid, and how many of its groups one real group runs at a time."""

    source: str
    groups: Shape
    threads: int
    room: int
    teams: int

    def function(self, name: str, real_groups: int) -> str:
        """Its source with names of its own, and a function `name` that runs all its groups."""
        own = {*_FUNCTION.findall(self.source), *_TYPE.findall(self.source)}
        text = _STRING_OR_WORD.sub(lambda w: f"{w[0]}_{name}" if w[0] in own else w[0], self.source)
        declared = _PARAMETERS.findall(text)[0]
        names = ", ".join(re.findall(r"(\w+)(?:,|$)", declared))
        text = text.replace("#define PARAMETERS ", "#define PARAMETERS uint3 own_group, ")
        text = text.replace("#define CONTEXT ", "#define CONTEXT own_group, ")
        text = _ENTRY.sub(f"INLINE void {name}_group(local uchar *pool, PARAMETERS) {{", text)
        text = _LARGE_LOCAL.sub(r"  local uint4 *const \1 = (local uint4 *)pool;", text)
        count, (across, down, _) = math.prod(self.groups), self.groups
        place = f"(uint3)(i % {across}, i / {across} % {down}, i / {across * down})"
        again = "team_barrier(TEAM_THREADS);" if self.room else ""
        text = f"""\
#define TEAM_THREADS {self.threads}
#define POOL_ROOM {self.room}
#define POOL_TAKEN 0
{_LOCAL.sub(_from_pool, text)}
__attribute__((noinline)) void {name}(local uchar *pool, uint first, {declared}) {{
  FOR_MY_GROUPS(i, {count}, TEAM_THREADS, {self.teams}, first) {{
    {name}_group(pool + real_thread() / TEAM_THREADS * POOL_ROOM, {place}, {names});
    {again if count > self.teams * real_groups else "break;"}
  }}
}}
"""
        return text + "".join(f"#undef {macro}\n" for macro in dict.fromkeys(_MACRO.findall(text)))


@dataclass(frozen=True)
class Call:
    body: Body
    arguments: Sequence[str]
    """In terms of the joint kernel's pointers, `m0` and so on."""
    weights: Sequence[tuple[str, int]]
    """Pointers and sizes that are worth fetching ahead."""
    dispatch: int
    """Counted from the join's first."""


@dataclass(frozen=True)
class Resident:
    groups: int
    threads: int
    ptx: bool
    hopper: bool = False

    def source(self, steps: Sequence[Sequence[Call]], pointers: int, meets_first: bool) -> str:
        """The calls of one step don't depend on each other. The last argument is the meeting."""
        bodies = dict.fromkeys(call.body for step in steps for call in step)
        names = {body: f"step{index}" for index, body in enumerate(bodies)}
        room = max(ALIGNMENT, *(body.room * body.teams for body in names))
        plain = f"local float16 pool[{room // ALIGNMENT}];"
        lines = [f"LARGE_LOCAL(pool, {room});" if self.hopper else plain]
        lines += ["local uint *verdict = 0;" if self.ptx else "local uint verdict[1];"]
        for index, (step, following) in enumerate(zip(steps, [*steps[1:], []], strict=True)):
            meets = index > 0 or meets_first
            lines += ["arrive(meeting);"] * meets
            if self.ptx and (ahead := [each for call in following for each in call.weights]):
                fetches = " ".join(f"fetch_ahead({pointer}, {size});" for pointer, size in ahead)
                lines.append(f"if (real_thread() >= 32) {{ {fetches} }}")
            lines += [f"if (!meet(meeting, {index + meets_first}, verdict)) return;"] * meets
            first = 0
            for position, call in enumerate(step):
                arguments = ", ".join(call.arguments)
                lines += ["real_barrier();"] * (position > 0)
                called = f"{names[call.body]}((local uchar *)pool, {first}, {arguments});"
                lines.append(f"{called}  // dispatch {call.dispatch}")
                first = (first + math.prod(call.body.groups)) % self.groups
        parameters = "".join(f"global uchar *m{index}, " for index in range(pointers))
        return "\n".join(
            [
                f"#define RESIDENT_GROUPS {self.groups}",
                f"#define RESIDENT_THREADS {self.threads}",
                f"#define RESIDENT_PTX {int(self.ptx)}",
                cl_file("codegen/resident"),
                *(body.function(name, self.groups) for body, name in names.items()),
                *[cl_file("codegen/hopper")] * self.hopper,
                "kernel __attribute__((reqd_work_group_size(RESIDENT_THREADS, 1, 1)))",
                f"void resident({parameters}global Meeting *meeting) {{",
                *(f"  {line}" for line in [*lines, "leave(meeting);"]),
                "}\n",
            ]
        )
