"""Gathers a kernel's defines, helpers and needs, and makes its record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...dialects.kernel import KernelRecord, LocalArray, Parameter, local_array, widest_first
from ..instructions import Instruction, Role
from ..target import Target
from .arguments import Arguments
from .ctext import cl_file, instantiate
from .helpers import helper_of, split_kernel


@dataclass(frozen=True)
class Launch:
    body: str
    """The kernel's own text, which follows the prelude."""
    groups: tuple[int, int, int]
    """How many work groups there are along each axis."""
    threads: int
    entry: str | None = None
    """The kernel function's name, if that is not the `Kernel`'s."""
    local_arrays: Sequence[LocalArray] = ()


def _usual_subgroup_size(target: Target) -> int:
    """The device's usual size, if its matrix instruction requires that one too. Else zero.

    Left to choose, Intel's compiler gives such a device's other kernels more lanes, and spills.
    """
    size = target.device.subgroup_size
    dpas = None if target.device.emulate else target.instruction("dpas")
    return size if dpas and dpas.lanes == size else 0


class KernelText:
    def __init__(self, target: Target, arguments: Arguments) -> None:
        self.target = target
        self.arguments = arguments
        self.needs: set[str] = set()
        self._defines: dict[str, object] = {}
        self._helpers: dict[str, None] = {}
        self._context: dict[Parameter, None] = {}
        self._prologue_reads: dict[str, None] = {}
        self._exchanged_vectors = 0
        self._subgroup_size = _usual_subgroup_size(target)
        self._names = 0
        if target.stores_half:
            self.use("halves")
        else:
            self.include(cl_file("instructions/plain/halves"))

    def define(self, **constants: object) -> None:
        for name, value in constants.items():
            self._defines[name] = int(value) if isinstance(value, bool) else value

    def define_missing(self, **constants: object) -> None:
        self._defines = constants | self._defines

    def include(self, text: str) -> None:
        self._helpers[text] = None

    def add_context(self, type_: str, name: str) -> None:
        """Pass a variable of the kernel on to every helper that takes `CONTEXT_PARAMETERS`."""
        self._context[Parameter(type_, name)] = None

    def use(self, role: Role, placeholders: Mapping[str, object] | None = None) -> None:
        """Include the vendor's instruction for this role, or else the same in plain C."""
        instruction = self.target.instruction(role) or Instruction(role)
        is_emulated = self.target.device.emulate
        if instruction.version:
            self.define(**{f"{role.upper()}_VERSION": instruction.version})
        if instruction.exchanged_vectors:
            self.define(SUBGROUP_SIZE=instruction.lanes, EMULATED=is_emulated)
        if is_emulated and instruction.exchanged_vectors:
            self._exchanged_vectors = max(self._exchanged_vectors, instruction.exchanged_vectors)
            self.add_context("local uint4 *", "exchange")
        if is_emulated or not instruction.feature:
            self.include(cl_file(f"instructions/plain/{role}"))
            return
        self.needs.add(instruction.feature)
        if instruction.uses_subgroups:
            self.needs.add("subgroups")
        if instruction.requires_lanes:
            self._subgroup_size = instruction.lanes
        file = f"instructions/{instruction.vendor}/{role}"
        self.include(instantiate(file, **placeholders) if placeholders else cl_file(file))

    def fresh_name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}_{self._names}"

    def function(self, stem: str, returns: str, body: Sequence[str], value: str = "") -> str:
        """Define a function of `(Place p, int c)`, and of a `value` of the given type."""
        name = self.fresh_name(stem)
        parameters = "Place p, int c" + (f", {value} value" if value else "")
        arguments = "p, c" + (", value" if value else "")
        lines = "".join(f"  {line}\n" for statement in body for line in statement.splitlines())
        self.include(
            f"#pragma symbols do_{name}\n"
            f"INLINE {returns} do_{name}(CONTEXT_PARAMETERS, {parameters}) {{\n{lines}}}\n"
            f"#define {name}({arguments}) do_{name}(CONTEXT, {arguments})\n"
        )
        return name

    def _head(self) -> str:
        defines = {
            "CONTEXT_PARAMETERS": ", ".join(["PARAMETERS", *map(str, self._context)]),
            "CONTEXT": ", ".join(["ARGUMENTS", *(each.name for each in self._context)]),
            **self._defines,
        }
        return "".join(f"#define {name} {value}\n" for name, value in defines.items())

    def record(self, launch: Launch, entry: str, is_joinable: bool) -> KernelRecord:
        """All but its scalar parameters, which `emission` settles."""
        own_helpers, prologue, body = split_kernel(launch.body)
        texts = [self._head(), cl_file("codegen/common"), *self._helpers]
        if "subgroups" in self.needs:
            # It renumbers the threads, for all that follows.
            texts.insert(0, cl_file("instructions/khronos/subgroups"))
        helpers = [*map(helper_of, texts), own_helpers]
        arrays = [array for array in launch.local_arrays if array.nbytes]
        if self._exchanged_vectors:
            arrays.append(
                local_array("uint4", "exchange", launch.threads * self._exchanged_vectors)
            )
        is_large = sum(array.nbytes for array in arrays) > self.target.device.local_bytes
        large_local = self.target.instruction("large_local")
        if is_large and large_local and not self.target.device.emulate:
            self.needs.add(large_local.feature)
        parameters = [parameter for _, parameter in self.arguments.memories]
        # A joint kernel can pass on only plain pointers.
        has_plain_pointers = all(each.type.startswith("global") for each in parameters)
        is_joinable = is_joinable and has_plain_pointers and bool(body.text)
        symbols = dict.fromkeys(name for helper in helpers for name in helper.symbols)
        macros = dict.fromkeys(name for each in (*helpers, prologue, body) for name in each.macros)
        return KernelRecord(
            entry=entry,
            helpers="\n".join(helper.text for helper in helpers),
            prologue=prologue.text,
            prologue_reads=tuple(self._prologue_reads),
            body=body.text,
            threads=launch.threads,
            subgroup_size=self._subgroup_size,
            parameters=tuple(parameters),
            local_arrays=widest_first(arrays),
            needs=tuple(sorted(self.needs)),
            joinable=is_joinable,
            symbols=tuple(symbols) if is_joinable else (),
            macros=tuple(macros) if is_joinable else (),
        )
