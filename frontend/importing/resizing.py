"""Explains an import that fails only because its inputs were resized."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp

from ...errors import ModelError, UnsupportedModelError
from ..tflite.model import Subgraph
from .ports import chosen_shapes

Shapes = Sequence[Sequence[int]] | None


def import_resized(
    subgraph: Subgraph, shapes: Shapes, import_with: Callable[[Shapes], ModuleOp]
) -> ModuleOp:
    try:
        return import_with(shapes)
    except UnsupportedModelError:
        raise
    except ModelError as error:
        stored = [list(shape) for shape in chosen_shapes(subgraph, None)]
        wanted = [list(shape) for shape in chosen_shapes(subgraph, shapes)]
        if wanted == stored or not _imports(import_with):
            raise
        raise ModelError(
            f"can't resize the inputs to {wanted}: {error}. The file has a size baked in there, "
            f"which fits its own input shapes, {stored}. Pad or crop the inputs to those, or "
            "convert the model again, with the new shapes or with those axes left free"
        ) from None


def _imports(import_with: Callable[[Shapes], ModuleOp]) -> bool:
    try:
        import_with(None)
    except ModelError:
        return False
    return True
