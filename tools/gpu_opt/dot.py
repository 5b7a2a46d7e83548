"""Draws a graph in Graphviz's language."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation, SSAValue

from ...dialects import FusedOp, KernelAttr, main_function, tensor_name
from ...dialects.base import name_of
from ...dialects.interface import input_ports, output_ports
from ...dialects.opencl import ProgramOp
from ...dialects.traits import Constant
from ...errors import CompileError

_LONGEST_LINE = 60


def to_dot(module: ModuleOp) -> str:
    """A box per op and a frame per fused group. Constants are listed in the ops that read them."""
    if any(isinstance(op, ProgramOp) for op in module.ops):
        raise CompileError("-t dot draws a graph, but this is a program: stop before lowering it")
    return "".join(f"{line}\n" for line in _Drawing().lines(module))


def _escaped(text: str) -> str:
    text = text if len(text) <= _LONGEST_LINE else f"...{text[-_LONGEST_LINE:]}"
    printable = "".join(c if c.isprintable() else " " for c in text)
    return printable.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _label(*lines: str | None) -> str:
    return 'label="' + "\\n".join(_escaped(line) for line in lines if line) + '"'


def _type(value: SSAValue) -> str:
    return str(value.type).removeprefix("tensor<").removesuffix(">")


def _kernel(op: Operation) -> str | None:
    kernel = op.attributes.get("kernel")
    return kernel.data.kernel if isinstance(kernel, KernelAttr) else None


class _Drawing:
    def __init__(self) -> None:
        self.nodes: dict[SSAValue, str] = {}
        self.edges: list[str] = []
        self.frames = 0

    def lines(self, module: ModuleOp) -> Iterator[str]:
        function = main_function(module)
        yield "digraph model {"
        yield '  node [shape=box, fontname="Helvetica", fontsize=10];'
        yield '  graph [fontname="Helvetica", fontsize=10, labeljust=l];'
        for index, port in enumerate(input_ports(function)):
            argument = function.args[index]
            self.nodes[argument] = f"input{index}"
            yield f"  input{index} [{_label(port.name, _type(argument))}, shape=ellipse];"
        for op in function.body.ops:
            if isinstance(op, ReturnOp):
                for index, port in enumerate(output_ports(function)):
                    value = op.operands[index]
                    self.connect(value, f"output{index}")
                    yield f"  output{index} [{_label(port.name, _type(value))}, shape=ellipse];"
            else:
                yield from self.draw(op, "  ")
        # Last, since an edge inside a frame would pull both of its ends in.
        yield from self.edges
        yield "}"

    def draw(self, op: Operation, indent: str) -> Iterator[str]:
        if isinstance(op, FusedOp):
            self.frames += 1
            label = _label(_kernel(op) or "fused")
            colour = "#eef2f7" if op.stages else "#cfe2ff"
            yield f"{indent}subgraph cluster{self.frames} {{"
            yield f'{indent}  graph [{label}, style=filled, fillcolor="{colour}"];'
            for member in op.stages or op.ops:
                yield from self.draw(member, f"{indent}  ")
            yield f"{indent}}}"
            if last := self.nodes.get(op.ops[-1].result):
                self.nodes[op.result] = last
        elif not isinstance(op, Constant):
            yield f"{indent}{self.node(op)}"

    def node(self, op: Operation) -> str:
        node = f"op{len(self.nodes)}"
        constants = [f"constant {_type(v)}" for v in op.operands if v not in self.nodes]
        # A loop or a branch is one box, which reads all that its regions do.
        for value in dict.fromkeys(value for inner in op.walk() for value in inner.operands):
            self.connect(value, node)
        self.nodes.update(dict.fromkeys(op.results, node))
        name = name_of(op).removeprefix("tflgpu.")
        results = map(_type, op.results)
        return f"{node} [{_label(name, _kernel(op), tensor_name(op), *constants, *results)}];"

    def connect(self, value: SSAValue, node: str) -> None:
        if value in self.nodes:
            self.edges.append(f"  {self.nodes[value]} -> {node};")
