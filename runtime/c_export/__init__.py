"""Exports a program as C: the runtime in `runtime/c/`, and its tables. It needs no device."""

from .export import DEFAULT_PREFIX, check_prefix, export_c, export_candidates, export_delegate

__all__ = ["DEFAULT_PREFIX", "check_prefix", "export_c", "export_candidates", "export_delegate"]
