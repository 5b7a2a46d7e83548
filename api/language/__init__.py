"""Language models: the host's side of turning a prompt into an answer."""

from .answer import Answer
from .decoder import ContextFullError
from .model import LanguageModel

__all__ = ["Answer", "ContextFullError", "LanguageModel"]
