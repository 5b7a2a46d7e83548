"""Qualcomm's product of four bytes."""

from .. import Instruction

INSTRUCTIONS = (Instruction("dot", "qualcomm", "qcom_dot", unsigned_input=True),)
