"""The translators, one function for each TFLite operator or family of them."""

from ...submodules import import_submodules
from .registry import COMPOSITE, TRANSLATORS, Kind, find_translator

# Importing these fills `TRANSLATORS`.
import_submodules(__name__, but=("table",))

__all__ = ["COMPOSITE", "TRANSLATORS", "Kind", "find_translator"]
