"""Helpers for describing a weight layout."""

import math

import numpy as np

from ...dialects.tensors import Array
from ..selection.site import Site


def padded(array: Array, *multiples: int) -> Array:
    """Zeros appended, until each axis is a multiple of its number."""
    missing = [(0, -n % multiple) for n, multiple in zip(array.shape, multiples, strict=True)]
    return np.pad(array, missing) if any(after for _, after in missing) else array


def exceeds_constant_memory(site: Site, *packed_shape: int) -> str | None:
    size = math.prod(packed_shape) * (2 if site.target.halves_layers else 4)
    limit = site.target.device.constant_bytes
    return f"{size} bytes of weights exceed constant memory, {limit}" if size > limit else None


def panels(weights: Array, lanes: int, width: int, stage: int = 1) -> Array:
    """From [phases, taps, depth, outputs] to [phases, panels, steps, width].

    Each tap's depth is padded to whole vectors of `lanes`, and all steps to whole stages.
    """
    weights = padded(weights, 1, 1, lanes, width)
    phases = len(weights)
    outputs = weights.shape[3]
    steps = padded(weights.reshape(phases, -1, outputs), 1, stage, 1)
    return steps.reshape(phases, -1, outputs // width, width).swapaxes(1, 2)
