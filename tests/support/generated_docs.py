"""Writes docs/dialects.md, docs/passes.md and the table of docs/ops.md from the code.

Run `python tests/support/generated_docs.py` after changing an op or a pass.
"""

import inspect
import re
import sys
from itertools import groupby
from pathlib import Path

from xdsl.irdl import OptionalDef, VariadicDef

from tflgpu.dialects import DELEGATE, OPENCL, TFLGPU
from tflgpu.dialects.tensors import ELEMENT_TYPES, MAX_ELEMENTS, MAX_RANK
from tflgpu.frontend.ops.table import op_table
from tflgpu.tools.gpu_opt.passes import ALIASES, description, options, options_owner
from tflgpu.tools.plugin import PASSES

DOCS = Path(__file__).parents[2] / "docs"
NOTICE = "<!-- Generated from the code by `python tests/support/generated_docs.py`. -->"

DIALECTS_INTRODUCTION = f"""\
# Dialects

{NOTICE}

A graph is a `func.func` of `tflgpu` ops, with `scf.while` and `scf.if` for its loops and branches.
A compiled model is an `opencl.program`. The classes are in `tflgpu.dialects` and its modules; a
graph op's constructor infers its result type.

An op is written as its operands, then keywords with their values, then its types. A keyword that
has its default may be left out.

```mlir
func.func @main(%x: tensor<1x8x8x3xf32>) -> tensor<1x4x4x2xf32> {{
  %weights = tflgpu.constant dense<0.25> : tensor<2x3x3x3xf32>
  %y = tflgpu.conv2d %x, %weights strides [2, 2] pads [0, 0, 1, 1]
      : (tensor<1x8x8x3xf32>, tensor<2x3x3x3xf32>) -> tensor<1x4x4x2xf32> loc("features")
  func.return %y : tensor<1x4x4x2xf32>
}}
```

Tensors have static shapes, up to rank {MAX_RANK} and {MAX_ELEMENTS:,} elements. Only a function's
inputs and outputs may be empty: no op reads such an input, and `tflgpu.empty` makes such an output.
Element types are {", ".join(f"`{element}`" for element in ELEMENT_TYPES.values())}.
A quantised one, such as `!tflgpu.quant<i8, 0.5:-3>`, gives the stored integers, their scale and
their zero point. Weights may have `i2` or `i4`, and a scale for each index of an axis:
`!tflgpu.quant<i8:0, {{0.5, 0.25}}>`. [Many ops](ops.md#quantised-models) take quantised tensors.
A location holds the model's name for the op's result. Printing and parsing keep every bit of a
constant.

In the tables, `?` marks an optional operand, `...` any number of them, and `=` a default.
"""

PASSES_INTRODUCTION = f"""\
# Passes

{NOTICE}

Each pass is a flag of [gpu-opt](gpu-opt.md), a pass of stock `xdsl-opt`, and a class whose fields
are its options. [examples/custom_pattern.py](../examples/custom_pattern.py) builds a pipeline of
them with a pattern of its own.

Graph rewrites, in `tflgpu.passes`, keep the model's tensor names and erase the ops that they leave
unused. They change neither the inside of a `tflgpu.fused` group nor an op whose kernel is chosen.
`gpu-opt --remarks` says why one declined an op that nearly matched.
"""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines]
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def op_row(op):
    definition = op.get_irdl_definition()
    operands = [
        name + ("?" if isinstance(kind, OptionalDef) else "..." * isinstance(kind, VariadicDef))
        for name, kind in definition.operands
    ]
    keywords = [
        f"`{name}`" if prop.default_value is None else f"`{name}` = `{prop.default_value.bare()}`"
        for name, prop in definition.properties.items()
    ]
    return [f"`{op.name}`", ", ".join(operands), ", ".join(keywords), inspect.getdoc(op)]


def dialects_page():
    sections = [DIALECTS_INTRODUCTION]
    all_ops = [*TFLGPU.operations, *OPENCL.operations, *DELEGATE.operations]
    for module, ops in groupby(all_ops, lambda op: op.__module__):
        title = (
            module.rpartition(".")[2].replace("_", " ").capitalize().replace("Opencl", "Program")
        )
        rows = table(["op", "operands", "keywords", "meaning"], map(op_row, ops))
        sections.append(f"## {title}\n\n{inspect.getdoc(sys.modules[module])}\n\n{rows}")
    return "\n".join(sections)


def pass_section(name, pass_class):
    folder = pass_class.__module__.split(".")[1]
    aliases = "".join(f"; also `--{alias}`" for alias, target in ALIASES.items() if target == name)
    parts = [f"## {name}", f"`tflgpu.{folder}.{pass_class.__name__}`{aliases}"]
    parts += filter(None, description(pass_class))
    if (found := options(pass_class)) and (owner := options_owner(name)) != name:
        parts.append(f"Takes the options of [{owner}](#{owner}).")
    elif found:
        rows = [[f"`{o.name}`", f"`{o.default}`" if o.default else "", o.summary] for o in found]
        parts.append(table(["option", "default", "meaning"], rows).rstrip())
    return "\n\n".join(parts) + "\n"


def passes_page():
    sections = [pass_section(name, load()) for name, load in PASSES.items()]
    return "\n".join([PASSES_INTRODUCTION, *sections])


def ops_page():
    """Only its table of supported ops is generated."""
    page = (DOCS / "ops.md").read_text("utf-8")
    return re.sub(r"\| op \| notes \|(\n\|.*)+", lambda _: op_table(), page, count=1)


PAGES = {"dialects.md": dialects_page, "passes.md": passes_page, "ops.md": ops_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page(), "utf-8")
