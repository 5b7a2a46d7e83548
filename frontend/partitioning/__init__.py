"""Splits a model's operators between tflgpu and LiteRT's CPU, for a delegate."""

from .parts import Part, import_part
from .plan import MIN_FLOPS, CpuOperator, Plan, partition

__all__ = ["MIN_FLOPS", "CpuOperator", "Part", "Plan", "import_part", "partition"]
