"""What a compile for new input shapes takes over from those for earlier ones."""

from collections.abc import Iterable

from ..dialects import Choice
from ..lowering.selection.layouts import PACKED_BY, Layout
from .model import CompiledModel, executable_of


def layouts_of(models: Iterable[CompiledModel]) -> tuple[Layout, ...]:
    """In an order of their own, since they are part of a cached program's key."""
    programs = (executable_of(model).program for model in models)
    dispatches = (each for program in programs for each in program.dispatches if each.tensors)
    found = {Layout.of(each.tensors, Choice.parse(each.choice)) for each in dispatches}
    return tuple(sorted(layout for layout in found if layout.kernel in PACKED_BY))
