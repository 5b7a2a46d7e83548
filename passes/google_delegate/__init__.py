"""Rewrites that let Google's own GPU runtime take a whole model, and get it right."""

from .check import CheckForDelegatePass
from .faults import AvoidDelegateFaultsPass
from .legalize import ExpandForDelegatePass, FlattenControlFlowPass, LegalizeForDelegatePass

__all__ = [
    "AvoidDelegateFaultsPass",
    "CheckForDelegatePass",
    "ExpandForDelegatePass",
    "FlattenControlFlowPass",
    "LegalizeForDelegatePass",
]
