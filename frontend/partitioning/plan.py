"""Chooses the operators that a delegate takes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..tflite.model import DTYPES, Model, Operator
from ..tflite.overrides import DETECTION, overwritten_by
from .grouping import delegate_nodes
from .identity import Identity, identity_of, reached_from
from .parts import Part, cut_out
from .survey import read_by, survey

MIN_FLOPS = 1_000_000
"""A CPU does about this much in the tens of microseconds that a trip to a GPU and back takes."""

_PORT_TYPES = DTYPES.keys() - {"COMPLEX64"}
_Reasons: TypeAlias = Iterator[tuple[int, str]]
"""Operators that must stay on the CPU, by position."""


class CpuOperator(NamedTuple):
    subgraph: int
    position: int
    code: str
    tensor: str
    """The name of its first result, if it has one."""
    reason: str

    def __str__(self) -> str:
        within = f" of subgraph {self.subgraph}" if self.subgraph else ""
        result = f", tensor {self.tensor!r}" if self.tensor else ""
        return f"op {self.position}{within} ({self.code}{result}) stays on the CPU: {self.reason}"


@dataclass(frozen=True)
class Plan:
    parts: tuple[Part, ...]
    on_cpu: tuple[CpuOperator, ...]
    subgraphs: tuple[Identity, ...]
    """The first, those of the signatures, and all that they call."""

    def __str__(self) -> str:
        taken = sum(len(part.operators) for part in self.parts)
        parts = "1 part" if len(self.parts) == 1 else f"{len(self.parts)} parts"
        summary = f"tflgpu takes {taken} of {taken + len(self.on_cpu)} ops, in {parts}"
        return "\n  ".join([summary, *map(str, self.on_cpu)])


def partition(
    model: Model,
    input_shapes: Sequence[Sequence[int]] | None = None,
    min_flops: int = MIN_FLOPS,
    may_be_resized: bool = False,
    for_file: bool = False,
) -> Plan:
    """Of the first subgraph, which gets `input_shapes`, and those of the signatures.

    A part needs `min_flops` of work, unless it is the largest in its subgraph. With
    `may_be_resized`, the parts will be imported again for whichever shapes the app chooses. With
    `for_file`, they will be written back into the model.
    """
    entries = sorted({0, *(signature.subgraph for signature in model.signatures.values())})
    splits = [
        _Split(model, index, None if index else input_shapes, min_flops, may_be_resized)
        for index in entries
    ]
    if for_file:
        for split in splits:
            split.leave_what_would_change()
    while True:
        parts = [part for split in splits for part in split.settled()]
        if not _keep_variables_together(splits):
            break
    return Plan(
        tuple(parts),
        tuple(each for split in splits for each in split.cpu_operators()),
        tuple(identity_of(model, index) for index in reached_from(model, entries)),
    )


def _keep_variables_together(splits: Sequence["_Split"]) -> bool:
    """Variables live on one side only. Gives whether any operator had to move to the CPU."""
    users = [(split, position) for split in splits for position in split.users_of_variables()]
    taken = [(split, position) for split, position in users if position not in split.on_cpu]
    if len(taken) in (0, len(users)):
        return False
    for split, position in taken:
        split.on_cpu[position] = "it uses variables, as an op on the CPU does"
    return True


class _Split:
    """One subgraph. Operators only ever move to the CPU, so the search ends."""

    def __init__(
        self,
        model: Model,
        index: int,
        input_shapes: Sequence[Sequence[int]] | None,
        min_flops: int,
        may_be_resized: bool,
    ) -> None:
        self.model = model
        self.index = index
        self.min_flops = min_flops
        self.may_be_resized = may_be_resized
        self.subgraph = model.subgraphs[index]
        self.operators = self.subgraph.operators
        self.survey = survey(model, index, input_shapes, may_be_resized)
        self.on_cpu = dict(self.survey.refusals)
        self.producers = {y: i for i, op in enumerate(self.operators) for y in op.outputs}
        self.readers = defaultdict[int, set[int]](set)
        for position, operator in enumerate(self.operators):
            for tensor in read_by(operator):
                self.readers[tensor].add(position)
        for tensor in overwritten_by(self.operators):
            reason = f"a basic LSTM overwrites its input {self.subgraph.tensors[tensor].name!r}"
            self.on_cpu |= dict.fromkeys(self.readers[tensor], reason)

    def settled(self) -> list[Part]:
        """Apply the rules until none objects. The costly one comes last."""
        rules = (self.foreign_ports, self.split_shapes, self.small_parts, self.torn_patterns)
        while True:
            self.leave_constants_to_their_readers()
            parts = list(map(self.part, delegate_nodes(self.subgraph, self.on_cpu)))
            reasons = next(filter(None, (dict(rule(parts)) for rule in rules)), None)
            if reasons is None:
                return parts
            self.on_cpu |= reasons

    def readers_of(self, position: int) -> set[int]:
        return {reader for y in self.operators[position].outputs for reader in self.readers[y]}

    def leave_constants_to_their_readers(self) -> None:
        for position in sorted(self.survey.folded - self.on_cpu.keys(), reverse=True):
            if self.readers_of(position) & self.on_cpu.keys():
                self.on_cpu[position] = "it gives a constant to an op on the CPU"

    def part(self, operators: tuple[int, ...]) -> Part:
        tensors = self.subgraph.tensors
        own = set(operators)
        computed = self.with_constants(own)
        read = dict.fromkeys(x for each in computed for x in read_by(self.operators[each]))
        made = {y for each in computed for y in self.operators[each].outputs}
        variables = [x for x in read if tensors[x].is_variable]
        inputs = [x for x in read if x not in made and x in self.survey.shapes]
        inputs += [x for x in variables if x not in inputs]
        outputs: list[int] = []
        unwritten: list[int] = []
        for position in operators:
            for y in self.operators[position].outputs:
                if y in self.subgraph.outputs:
                    outputs.append(y)
                elif self.readers[y] - own:
                    (unwritten if position in self.survey.folded else outputs).append(y)
        return Part(
            self.index,
            operators,
            tuple(computed),
            tuple(inputs),
            tuple(self.survey.shapes.get(x, tensors[x].shape) for x in inputs),
            (*outputs, *variables),
            tuple(unwritten),
        )

    def with_constants(self, operators: set[int]) -> list[int]:
        """Adds the operators whose results these need at compile time."""
        found = set(operators)
        pending = list(operators)
        while pending:
            makers = {self.producers.get(x, -1) for x in self.operators[pending.pop()].inputs}
            added = (makers & self.survey.folded) - found
            found |= added
            pending += added
        return sorted(found)

    def foreign_ports(self, parts: Sequence[Part]) -> _Reasons:
        for part in parts:
            for index in (*part.inputs, *part.outputs):
                tensor = self.subgraph.tensors[index]
                if tensor.type not in _PORT_TYPES:
                    reason = f"the {tensor.type} tensor {tensor.name!r} can't cross to the CPU"
                    users = {self.producers.get(index), *self.readers[index]}
                    # If only a borrowed operator reads it, the whole part must give way.
                    blamed = [each for each in part.operators if each in users] or part.operators
                    yield from ((position, reason) for position in blamed)

    def split_shapes(self, parts: Sequence[Part]) -> _Reasons:
        """LiteRT knows the shape of a tensor only if that leaves its part."""
        for part in parts:
            own = set(part.operators)
            for position in own & self.survey.from_shapes:
                if self.readers_of(position) - own:
                    yield position, "it gives a shape to another part"

    def small_parts(self, parts: Sequence[Part]) -> _Reasons:
        def flops(part: Part) -> float:
            return sum(self.survey.flops.get(position, 0) for position in part.operators)

        largest = max(parts, key=flops, default=None)
        for part in parts:
            is_idle = not part.outputs and not any(map(self.uses_variables, part.operators))
            if is_idle or (part is not largest and flops(part) < self.min_flops):
                reason = "its part has too little work to pay for a trip to the device"
                yield from ((position, reason) for position in part.operators)

    def torn_patterns(self, parts: Sequence[Part]) -> _Reasons:
        """Some ops are supported only together with those that compute their indices."""
        for part in parts if self.on_cpu else ():
            model, index = cut_out(self.model, part)
            found = survey(model, index, part.input_shapes, self.may_be_resized)
            refused = {part.computed[place]: why for place, why in found.refusals.items()}
            own = {position: why for position, why in refused.items() if position in part.operators}
            if refused and not own:
                own = dict.fromkeys(part.operators, next(iter(refused.values())))
            yield from own.items()

    def uses_variables(self, position: int) -> bool:
        """CALL_ONCE does not count, since either side gives its variables their first values."""
        operator = self.operators[position]
        if operator.name == "CALL_ONCE":
            return False
        called = (self.model.subgraphs[i] for i in reached_from(self.model, operator.subgraphs))
        reached: list[Operator] = [operator, *(op for each in called for op in each.operators)]
        return any(op.name in ("READ_VARIABLE", "ASSIGN_VARIABLE") for op in reached)

    def users_of_variables(self) -> Iterator[int]:
        return filter(self.uses_variables, range(len(self.operators)))

    def leave_what_would_change(self) -> None:
        """In a file, other ops would hold state in another way, or order equal scores otherwise."""
        for position, operator in enumerate(self.operators):
            has_own = any(self.subgraph.tensors[x].is_variable for x in read_by(operator))
            if has_own or operator.name == "CALL_ONCE" or self.uses_variables(position):
                self.on_cpu.setdefault(position, "it keeps state from call to call")
            elif operator.name == DETECTION:
                self.on_cpu.setdefault(position, "it suppresses boxes")

    def cpu_operators(self) -> Iterator[CpuOperator]:
        for position, reason in sorted(self.on_cpu.items()):
            operator = self.operators[position]
            name = self.subgraph.tensors[operator.outputs[0]].name if operator.outputs else ""
            yield CpuOperator(self.index, position, operator.name, name, reason)
