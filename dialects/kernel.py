"""A kernel as a record, and its text as a kernel of its own or as a function."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

SM_90A_PREFIX = "trap; // sm_90a: "
"""NVIDIA's driver assembles for sm_90, which lacks what only Hopper has. So such a line of PTX
hides behind this prefix, until the runtime takes it off the built program and loads that again."""
LARGE_LOCAL_ALIGNMENT = 1024
JOINT_ENTRY = "resident"
"""The name of every joint kernel."""

_SCALAR_BYTES = {"char": 1, "short": 2, "int": 4, "float": 4, "long": 8}
_GROUP_PARAMETER = "uint3 own_group"
FUNCTION_IDS = """\
#define get_group_id(axis) ((axis) == 0 ? own_group.x : (axis) == 1 ? own_group.y : own_group.z)
"""
"""A kernel that has become a function is told which work group it stands for."""
ONE_THREAD_IDS = """\
#undef barrier
#define barrier(fences)
#define get_local_id(axis) ((size_t)0)
#define get_global_id(axis) ((size_t)get_group_id(axis))
"""
"""If that group is one thread, these follow."""


class Parameter(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class LocalArray(NamedTuple):
    element: str
    name: str
    extents: str
    """As C writes them: `[4][8]`."""
    nbytes: int

    def __str__(self) -> str:
        return f"local {self.element} {self.name}{self.extents}"


def _element_bytes(element: str) -> int:
    scalar = element.rstrip("0123456789")
    lanes = int(element.removeprefix(scalar) or 1)
    return lanes * _SCALAR_BYTES[scalar.removeprefix("u")]


def local_array(element: str, name: str, *shape: int) -> LocalArray:
    """`element` is a scalar or vector type of OpenCL C."""
    extents = "".join(f"[{size}]" for size in shape)
    return LocalArray(element, name, extents, _element_bytes(element) * math.prod(shape))


def widest_first(arrays: Sequence[LocalArray]) -> tuple[LocalArray, ...]:
    """In this order they lie end to end, each aligned, with no padding."""
    return tuple(sorted(arrays, key=lambda array: -_element_bytes(array.element)))


@dataclass(frozen=True)
class KernelRecord:
    entry: str
    """The kernel function's name."""
    helpers: str
    """All text ahead of the kernel function. It sees the macros `PARAMETERS` and `ARGUMENTS`."""
    body: str = ""
    """The function's statements. With none, the helpers hold the whole function."""
    threads: int = 0
    parameters: tuple[Parameter, ...] = ()
    local_arrays: tuple[LocalArray, ...] = ()
    needs: tuple[str, ...] = ()
    """Features of a device."""
    joinable: bool = False
    """Whether `join-launches` may make it a step of a joint kernel."""
    symbols: tuple[str, ...] = ()
    """The functions and types that its helpers define, which a joint kernel renames."""
    macros: tuple[str, ...] = ()
    """Those that its helpers and body define, which a joint kernel undefines."""
    subgroup_size: int = 0
    """What it requires of Intel's compiler; zero leaves the choice to any driver."""
    prologue: str = ""
    """Statements ahead of the body, which write only variables and local memory.

    A joint kernel may run them while other groups are still in the previous step.
    """
    prologue_reads: tuple[str, ...] = ()
    """The parameters through which the prologue reads tensors."""

    @property
    def local_bytes(self) -> int:
        return sum(array.nbytes for array in self.local_arrays)

    @property
    def is_for_sm_90a(self) -> bool:
        """That also lets its local arrays exceed 48 KB."""
        return "hopper" in self.needs

    @property
    def read_images(self) -> int:
        return sum(parameter.type == "read_only image2d_t" for parameter in self.parameters)

    def pooled_arrays(self, pool: str) -> list[str]:
        """Pointers to where its local arrays lie, end to end, in the bytes at `pool`."""
        pointers: list[str] = []
        offset = 0
        for array in self.local_arrays:
            pointers.append(f"(local void *)({pool} + {offset})")
            offset += array.nbytes
        return pointers

    def _head(self, parameters: Sequence[str], arguments: Sequence[str]) -> str:
        declared = ", \\\n    ".join(parameters)
        head = f"#define PARAMETERS {declared}\n#define ARGUMENTS {', '.join(arguments)}\n"
        return (head if parameters else "") + self.helpers

    def _names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def signature(self) -> str:
        declared = ", ".join(map(str, self.parameters))
        size = f"__attribute__((reqd_work_group_size({self.threads}, 1, 1)))"
        if self.subgroup_size:
            size += f" __attribute__((intel_reqd_sub_group_size({self.subgroup_size})))"
        return f"kernel {size}\nvoid {self.entry}({declared})"

    def _local_declarations(self) -> Iterator[str]:
        if not self.is_for_sm_90a:
            yield from (f"{array};" for array in self.local_arrays)
            return
        reserved = f".shared .align {LARGE_LOCAL_ALIGNMENT} .b8 large[{self.local_bytes}];"
        yield "uint large;"
        yield f'asm volatile(SM_90A "{reserved} mov.u32 %0, large;" : "=r"(large));'
        pointers = self.pooled_arrays("(local uchar *)(size_t)large")
        for array, pointer in zip(self.local_arrays, pointers, strict=True):
            row = array.extents.partition("]")[2]
            yield f"local {array.element} (*const {array.name}){row} = {pointer};"

    @cached_property
    def source(self) -> str:
        """The OpenCL C of a kernel that has a launch of its own."""
        text = self._head([*map(str, self.parameters)], self._names())
        if not self.body:
            return text
        if self.is_for_sm_90a:
            text = f'#define SM_90A "{SM_90A_PREFIX}"\n{text}'
        arrays = "".join(f"  {line}\n" for line in self._local_declarations())
        return f"{text}\n{self.signature()} {{\n{arrays}{self.prologue}{self.body}}}\n"

    def as_function(self, qualifiers: str, name: str) -> str:
        """Its helpers, and its body as the function `name`. See `FUNCTION_IDS`."""
        parameters = [_GROUP_PARAMETER, *map(str, self.parameters)]
        head = self._head(parameters, ["own_group", *self._names()])
        declared = ", ".join([*parameters, *map(str, self.local_arrays)])
        return f"{head}\n{qualifiers} void {name}({declared}) {{\n{self.prologue}{self.body}}}\n"

    def call(self, name: str, group: str, arrays: Sequence[str]) -> str:
        """Of `as_function`, from a function with the same parameters."""
        return f"{name}({', '.join([group, *self._names(), *arrays])});"
