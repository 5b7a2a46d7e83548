"""A program whose kernels are `.cl` files beside its text, where they can be read and edited.

Each `opencl.kernel` keeps its record, less the text, and names its file.
"""

import hashlib
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ...dialects import diagnostic
from ...dialects.attributes import Int, Rows, Text
from ...dialects.kernel import KernelRecord
from ...dialects.opencl import DispatchOp, JoinOp, KernelOp
from ...errors import CompileError

KERNEL_FILE = "tflgpu.kernel_file"
"""Its one row has the file's name, a digest of the text as written, and whether it has a body."""
PRELUDE = "prelude.cl"
SUFFIX = ".cl"

_INCLUDE = f'#include "{PRELUDE}"\n'
_STAMP = "/* Written by tflgpu"
_HOLE = "\0"
_DIGEST_DIGITS = 16
_LONGEST_NAME = 60


def _digest(helpers: str, body: str) -> str:
    return hashlib.sha256(f"{helpers}{_HOLE}{body}".encode()).hexdigest()[:_DIGEST_DIGITS]


def take_kernels(module: ModuleOp, prelude: str) -> dict[str, str]:
    """Move the kernels' text out of the module. Gives it by the names of the files."""
    kernels = [op for op in module.walk() if isinstance(op, KernelOp)]
    files = {PRELUDE: prelude}
    for index, op in enumerate(kernels):
        record = op.record
        entry = re.sub(r"\W", "_", record.entry[:_LONGEST_NAME], flags=re.ASCII)
        name = f"{index:0{len(str(len(kernels)))}}_{entry}{SUFFIX}"
        files[name] = record.source.replace(prelude, _INCLUDE, 1)
        row = (name, _digest(record.helpers, record.body), int(bool(record.body)))
        op.attributes[KERNEL_FILE] = Rows((row,))
        op.source = Text("")
        op.body = Text("")
    return files


def restore_kernels(module: ModuleOp, files: Mapping[str, str]) -> None:
    """Put the files' text back into the kernels that name them."""
    edited: dict[Operation, str] = {}
    for op in module.walk():
        if isinstance(op, KernelOp) and (noted := op.attributes.pop(KERNEL_FILE, None)):
            match noted:
                case Rows(data=((str(name), str(digest), int(has_body)),)):
                    helpers, body = _parts(op, name, files, bool(has_body))
                case _:
                    raise CompileError(diagnostic(op, f"has a damaged {KERNEL_FILE}"))
            op.source = Text(helpers)
            op.body = Text(body)
            if _digest(helpers, body) != digest:
                edited[op] = name
                # Its lists of symbols and macros may no longer be true.
                op.joinable = Int(0)
    for join in [op for op in module.walk() if isinstance(op, JoinOp)]:
        _undo_stale_join(join, edited)


def _text(op: KernelOp, name: str, files: Mapping[str, str]) -> str:
    if name not in files:
        raise CompileError(diagnostic(op, f"has its text in {name!r}, which is missing"))
    text = files[name]
    return text.partition("\n")[2] if text.startswith(_STAMP) else text


def _parts(op: KernelOp, name: str, files: Mapping[str, str], has_body: bool) -> tuple[str, str]:
    """The helpers and the body, which are all of the file but what the record itself prints."""
    text = _text(op, name, files)
    if _INCLUDE in text:
        text = text.replace(_INCLUDE, _text(op, PRELUDE, files), 1)
    head, signature = _generated(op.record, has_body)
    for generated in (head, signature):
        if generated not in text:
            lines = "".join(f"\n  {line}" for line in generated.strip().splitlines())
            problem = f"makes these lines of {name} from its keywords; change them here, not there"
            raise CompileError(f"{diagnostic(op, problem)}:{lines}")
    text = text.replace(head, "", 1)
    if not has_body:
        return text, ""
    helpers, _, rest = text.rpartition(signature)
    body, brace, _ = rest.rpartition("}")
    if not brace:
        raise CompileError(diagnostic(op, f"has no closing brace in {name}"))
    return helpers, body or "\n"


def _generated(record: KernelRecord, has_body: bool) -> tuple[str, str]:
    """The text ahead of the helpers, and that between them and the body."""
    outline = replace(record, helpers=_HOLE, body=_HOLE if has_body else "").source
    head, signature, *_ = outline.split(_HOLE)
    return head, signature


def _undo_stale_join(join: JoinOp, edited: Mapping[Operation, str]) -> None:
    """A joint kernel has its own copy of each step, which would run in place of an edited one."""
    dispatches: list[DispatchOp] = []
    following = join.next_op
    while following and len(dispatches) < join.dispatches.data:
        if isinstance(following, DispatchOp):
            dispatches.append(following)
        following = following.next_op
    kernels = {dispatch.kernel.owner for dispatch in dispatches}
    if names := [name for kernel, name in edited.items() if kernel in kernels]:
        warnings.warn(
            f"{names[0]} was edited, so the {len(dispatches)} steps of its joint kernel "
            "are launched one by one",
            stacklevel=2,
        )
        joint = join.kernel
        Rewriter.erase_op(join)
        if isinstance(joint.owner, KernelOp) and not joint.uses:
            Rewriter.erase_op(joint.owner)
