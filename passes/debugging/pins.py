"""Finds the rewrites that a pinned kernel blocks, by trying a pass on a copy without the pins."""

from collections.abc import Collection

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...errors import TflgpuError
from ..remarks import collect_remarks
from ..session import Session


def pinned_ops(module: ModuleOp) -> list[Operation]:
    return [op for op in module.walk() if "kernel" in op.attributes]


def rewritten_without_pins(
    each: ModulePass, ctx: Context, module: ModuleOp, pinned: Collection[Operation]
) -> list[Operation]:
    """Those of the pinned ops that the pass would replace, or move into a group."""
    copy = module.clone()
    pairs = zip(module.walk(), copy.walk(), strict=True)
    twins = {op: (twin, twin.parent) for op, twin in pairs if op in pinned}
    for twin, _ in twins.values():
        twin.attributes.pop("kernel", None)
    try:
        with Session().active(), collect_remarks(False):
            Session().apply(each, ctx, copy)
    except TflgpuError:
        return []  # The last passes need every op to have its kernel.
    return [op for op, (twin, block) in twins.items() if twin.parent is not block]
