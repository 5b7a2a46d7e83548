"""Arm's product of four bytes."""

from .. import Instruction

INSTRUCTIONS = (Instruction("dot", "arm", "arm_dot"),)
