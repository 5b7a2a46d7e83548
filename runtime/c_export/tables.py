"""Programs as the tables that program.h describes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...dialects.kernel import KernelRecord
from ...dialects.opencl import WINOGRAD_SITE
from ...errors import CompileError
from ..programs.needs import amounts_of, is_half_image
from ..programs.program import (
    Control,
    Dispatch,
    HostStep,
    Memory,
    Program,
    Step,
    Tensor,
)
from .syntax import Definitions, array, braces, real, string, struct
from .weights import MemoryTable, Stored, WeightsFile, header_for

_SUPPRESSION_RESULTS = 4
_SELF_TEST = Path(__file__).parents[1] / "drivers" / "self_test.cl"
_MATRIX_TEST = _SELF_TEST.with_name("matrix_units.cl")
_PROBE = _SELF_TEST.with_name("probe.cl")


def _result_start(step: HostStep, result: int) -> int:
    """As in suppress.c: four floats a box, then one a class, one a score, and the count."""
    slots = step.options.max_detections * step.options.classes_per_detection
    return (3 + result) * slots if result else 0


def _tensor(tensor: Tensor) -> str:
    return struct(
        name=string(tensor.name),
        signature_name=string(tensor.port.signature_name),
        type=string(tensor.element),
        rank=len(tensor.shape),
        shape=array("size_t", tensor.shape),
        bytes=tensor.nbytes,
        scale=real(tensor.port.scale) if tensor.port.scale else 0,
        zero_point=tensor.port.zero_point,
    )


def _kernel(kernel: KernelRecord) -> str:
    return struct(
        entry=string(kernel.entry),
        needs_subgroups="subgroups" in kernel.needs,
        needs_khr_dot="khr_dot" in kernel.needs,
        is_for_sm_90a=kernel.is_for_sm_90a,
        source=string(kernel.source),
    )


def _label(dispatch: Dispatch, entry: str) -> str:
    shape = f" {list(dispatch.shape)}" if dispatch.shape else ""
    return string(f"{entry}{shape} {', '.join(dispatch.covers)}".rstrip())


@dataclass(frozen=True)
class _Rows:
    """Those of one program. The two maps give rows of the tables that all programs share."""

    program: Program
    kernels: Mapping[KernelRecord, int]
    places: Mapping[int, int]

    def _launch(
        self,
        kernel: KernelRecord,
        arguments: Sequence[int],
        scalars: Sequence[int],
        groups: Sequence[int],
        threads: Sequence[int],
        **more: str | int,
    ) -> str:
        return struct(
            kernel=str(self.kernels[kernel]),
            items=braces([count * size for count, size in zip(groups, threads, strict=True)]),
            threads=braces(threads),
            argument_count=len(arguments),
            arguments=array("size_t", [self.places[index] for index in arguments]),
            scalar_count=len(scalars),
            scalars=array("int32_t", scalars),
            **more,
        )

    def dispatches(self) -> Iterator[str]:
        program = self.program
        interval = program.flush_interval
        for index, each in enumerate(program.dispatches):
            yield self._launch(
                program.kernels[each.kernel],
                each.arguments,
                each.scalars,
                each.groups,
                each.threads,
                flushes=interval > 0 and (index + 1) % interval == 0,
                is_covered=any(0 <= index - join.first < join.count for join in program.joins),
            )
        for join in program.joins:
            sizes = (join.groups, 1, 1), (join.threads, 1, 1)
            yield self._launch(join.kernel, join.arguments, join.scalars, *sizes)

    def steps(self, steps: Sequence[Step]) -> Iterator[str]:
        for step in steps:
            if isinstance(step, Control):
                yield from self._control(step)
                continue
            for index, join in enumerate(self.program.joins, len(self.program.dispatches)):
                if join.first == step:
                    yield struct(kind="JOIN", dispatch=index, first=join.count)
            yield struct(kind="LAUNCH", dispatch=str(step))

    def _control(self, step: Control) -> list[str]:
        first = list(self.steps(step.first))
        second = list(self.steps(step.second))
        own = struct(
            kind=step.kind.upper(),
            memory=self.places.get(step.memory, -1),
            count=step.count,
            first=len(first),
            second=len(second),
        )
        return [own, *first, *second]

    def origin(self, output: Tensor) -> str:
        reads = self.program.reads
        if not output.nbytes:
            return struct(kind="NOWHERE")
        if output.source < len(reads):
            return struct(kind="FROM_VIEW", index=self.places[reads[output.source].source])
        index, result = divmod(output.source - len(reads), _SUPPRESSION_RESULTS)
        start = _result_start(self.program.host_steps[index], result)
        return struct(kind="FROM_HOST", index=index, start=start)

    def host_step(self, step: HostStep) -> str:
        boxes = self.program.reads[step.boxes]
        scores = self.program.reads[step.scores]
        _, box_count, class_count = scores.shape
        options = struct(
            box_count=box_count,
            class_count=class_count,
            max_detections=step.options.max_detections,
            classes_per_detection=step.options.classes_per_detection,
            detections_per_class=step.options.detections_per_class,
            score_threshold=real(step.options.score_threshold),
            iou_threshold=real(step.options.iou_threshold),
        )
        result_floats = _result_start(step, _SUPPRESSION_RESULTS - 1) + 1
        return struct(
            run="suppress_boxes",
            options=f"&(const struct suppression){options}",
            operands=braces([self.places[boxes.source], self.places[scores.source]]),
            floats=result_floats + box_count + class_count,
        )

    def define(self, definitions: Definitions, number: str) -> str:
        """Defines the program's own tables, and gives its row."""
        program = self.program
        places = self.places
        flags = program.flags

        def table(element: str, name: str, rows: Sequence[str]) -> str:
            return definitions.array(element, f"{name}_{number}", rows)

        labels = [_label(each, program.kernels[each.kernel].entry) for each in program.dispatches]
        signature = struct(
            name=string(program.signature),
            input_count=len(program.inputs),
            inputs=table("tensor_row", "INPUTS", [*map(_tensor, program.inputs)]),
            output_count=len(program.outputs),
            outputs=table("tensor_row", "OUTPUTS", [*map(_tensor, program.outputs)]),
            kernel_count=len(labels),
            kernels=table("const char *", "LABELS", labels),
        )
        dispatches = [*self.dispatches()]
        steps = [*self.steps(program.steps)]
        host_steps = [*map(self.host_step, program.host_steps)]
        watches = [
            struct(
                tensor=string(name),
                is_sum=index in flags.sums,
                is_winograd=flags.sites[index] == WINOGRAD_SITE,
            )
            for index, name in enumerate(flags.tensors if flags else ())
            if flags
        ]
        outputs = (places[i] for i, each in enumerate(program.memories) if each.kind == "outputs")
        return struct(
            signature=signature,
            input_views=array("size_t", [places[tensor.source] for tensor in program.inputs]),
            origins=table("struct origin", "ORIGINS", [*map(self.origin, program.outputs)]),
            outputs_buffer=next(outputs, -1),
            dispatch_count=len(dispatches),
            dispatches=table("struct dispatch", "DISPATCHES", dispatches),
            step_count=len(steps),
            steps=table("struct step", "STEPS", steps),
            host_step_count=len(host_steps),
            host_steps=table("struct host_step", "HOST_STEPS", host_steps),
            grid_barrier=places[program.joins[0].arguments[-1]] if program.joins else 0,
            flags_view=places[flags.memory] if flags else 0,
            watch_count=len(watches),
            watches=table("struct watch", "WATCHES", watches),
        )


def _kind(memory: Memory) -> str:
    if memory.kind == "image":
        return "HALF_IMAGE" if is_half_image(memory) else "FLOAT_IMAGE"
    return memory.kind.upper() if memory.kind in ("view", "data", "state") else "BUFFER"


def _memories(table: MemoryTable, weights: WeightsFile) -> Iterator[str]:
    for row, memory in enumerate(table.rows):
        width, height = memory.image or (0, 0)
        stored = weights.add(table.contents[row]) if row in table.contents else Stored(0, 0)
        yield struct(
            kind=_kind(memory),
            bytes=memory.size,
            parent=memory.parent,
            offset=memory.offset,
            width=width,
            height=height,
            position=stored.position,
            is_scaled=memory.is_scaled,
            checksum=stored.checksum and f"{stored.checksum:#010x}u",
        )


def _needs(programs: Sequence[Program]) -> list[str]:
    most: dict[str, int] = {}
    for program in programs:
        for name, amount in (dict.fromkeys(program.needs, 1) | amounts_of(program)).items():
            most[name] = max(amount, most.get(name, 0))
    return [struct(name=string(name), amount=amount) for name, amount in most.items() if amount]


def _target(
    programs: Sequence[Program],
    keywords: Sequence[str],
    number: int,
    definitions: Definitions,
    weights: WeightsFile,
) -> str:
    """Defines one target's tables, and gives its row."""

    def table(element: str, name: str, rows: Sequence[str]) -> str:
        return definitions.array(element, f"{name}_{number}", rows)

    memories = MemoryTable(programs)
    sources = (k for p in programs for k in (*p.kernels, *(join.kernel for join in p.joins)))
    kernels = {kernel: row for row, kernel in enumerate(dict.fromkeys(sources))}
    needs = _needs(programs)
    rows = [
        _Rows(program, kernels, places).define(definitions, f"{number}_{index}")
        for index, (program, places) in enumerate(zip(programs, memories.places, strict=True))
    ]
    texts = [*map(_kernel, kernels)]
    return struct(
        target=string(programs[0].target),
        keyword_count=len(keywords),
        keywords=table("const char *", "KEYWORDS", [*map(string, keywords)]),
        program_count=len(rows),
        programs=table("struct program", "PROGRAMS", rows),
        need_count=len(needs),
        needs=table("struct need", "NEEDS", needs),
        memory_count=len(memories.rows),
        memories=table("struct memory", "MEMORIES", [*_memories(memories, weights)]),
        kernel_count=len(texts),
        kernels=table("struct kernel", "KERNELS", texts),
    )


def _interface(programs: Sequence[Program]) -> list[object]:
    return [
        (each.signature, [*map(_tensor, each.inputs)], [*map(_tensor, each.outputs)])
        for each in programs
    ]


def tables_of(
    targets: Sequence[Sequence[Program]],
    keywords: Mapping[str, Sequence[str]],
    weights: WeightsFile,
) -> tuple[str, str]:
    """The C that defines `TARGETS`, and the first line of the weights, which it fills."""
    if any(_interface(programs) != _interface(targets[0]) for programs in targets):
        raise CompileError("the targets of one export must have the same signatures and tensors")
    definitions = Definitions()
    rows = [
        _target(programs, keywords.get(programs[0].target, ()), number, definitions, weights)
        for number, programs in enumerate(targets)
    ]
    definitions.array("struct tables", "TARGETS", rows)
    header = header_for([*definitions.text, *(blob.digest for blob in weights.stored)])
    constants = [
        f"static const char WEIGHTS_HEADER[] = {string(header)};",
        f"static const uint64_t WEIGHTS_BYTES = {weights.size};",
        f"static const char MATRIX_TEST_SOURCE[] = {string(_MATRIX_TEST.read_text('utf-8'))};",
        f"static const char PROBE_SOURCE[] = {string(_PROBE.read_text('utf-8'))};",
        f"static const char SELF_TEST_SOURCE[] = {string(_SELF_TEST.read_text('utf-8'))};\n",
    ]
    return "\n".join([*definitions.text, *constants]), header
