"""Runs a chat template, which lays out a conversation as a model was trained to see it."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError, ModelError
from ...extras import import_llm_extra
from ...runtime.worker import Worker, WorkerEndedError, made_by_script

_SCRIPT = str(Path(__file__).with_name("template_worker.py"))

Message = dict[str, Any]
"""A `role`, a `content` of text, and whatever else a template reads."""


def affix_template(affixes: Mapping[str, tuple[str, str]], opening: str = "") -> str:
    """The template that puts each role's prefix and suffix around its messages."""
    return (
        f"{{% set affixes = {json.dumps(affixes, ensure_ascii=False)} %}}"
        f"{{{{ {json.dumps(opening, ensure_ascii=False)} }}}}"
        "{% for m in messages %}{{ affixes[m.role][0] + m.content + affixes[m.role][1] }}"
        "{% endfor %}{{ affixes.assistant[0] }}"
    )


def gemma_template(system_role: str | None) -> str:
    """Gemma's turns. Without a role of its own, a system message opens the first turn."""
    return (
        f"{{% set roles = {{'assistant': 'model', 'system': {json.dumps(system_role or '')}}} %}}"
        "{% set opens = messages[0].role == 'system' and not roles.system %}"
        "{% for m in (messages[1:] if opens else messages) %}"
        "<start_of_turn>{{ roles[m.role] or m.role }}\n"
        "{{ messages[0].content + '\n\n' if opens and loop.first }}"
        "{{ m.content | trim }}<end_of_turn>\n"
        "{% endfor %}<start_of_turn>model\n{{ '' }}"
    )


class Template:
    """A bundle's template is in LiteRT-LM's dialect of Jinja, and any other in transformers'."""

    def __init__(self, source: str, is_from_bundle: bool) -> None:
        self._is_from_bundle = is_from_bundle
        # These tags only mark the answers for training.
        source = re.sub(r"(\{%-?)\s*generation\s*(-?%\})", r"\1 if true \2", source)
        self._source = re.sub(r"(\{%-?)\s*endgeneration\s*(-?%\})", r"\1 endif \2", source)
        self._worker: Worker | None = None
        import_llm_extra("minijinja" if is_from_bundle else "jinja2")

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        """The messages, and the opening of an answer."""
        return self._run(messages, self._roles_in_parts(messages, variables), variables)

    def _roles_in_parts(
        self, messages: Sequence[Message], variables: Mapping[str, Any]
    ) -> set[str]:
        """The roles whose content this template needs as a list of parts, and not as a string.

        Given the wrong form, a template often leaves the text out without failing. So each mix of
        forms is tried on numbered messages, starting from the one that its dialect's engine uses.
        """
        probes = [m | {"content": f"7350{index}0537"} for index, m in enumerate(messages)]
        roles = sorted({message["role"] for message in messages})
        usual = self._is_from_bundle
        failure: ModelError | None = None
        for forms in itertools.product((usual, not usual), repeat=len(roles)):
            in_parts = set(itertools.compress(roles, forms))
            try:
                text = self._run(probes, in_parts, variables)
            except _TooMuchWorkError:
                raise
            except ModelError as error:
                # An error on strings says most, since most templates are written for them.
                failure = error if failure is None or not in_parts else failure
                continue
            shown = set(re.findall(r"7350\d+?0537", text))
            lost = next((probe for probe in probes if probe["content"] not in shown), None)
            if lost:
                failure = ModelError(
                    f"the model's chat template leaves out message {probes.index(lost) + 1}, "
                    f"the {lost['role']}'s, whether its content is a string or a list of parts"
                )
            elif not re.search(r"""["']text["']: ["']7350""", text):  # A list, printed as such.
                return in_parts
        raise failure or ModelError("the model's chat template prints a message as a list")

    def _run(
        self, messages: Sequence[Message], in_parts: set[str], variables: Mapping[str, Any]
    ) -> str:
        shaped = [
            m | {"content": [{"type": "text", "text": m["content"]}]}
            if m["role"] in in_parts
            else m
            for m in messages
        ]
        context = {"add_generation_prompt": True, **variables, "messages": shaped}
        try:
            request = json.dumps([self._source, self._is_from_bundle, context])
        except (TypeError, ValueError) as error:
            raise InputError(f"a template takes only values that JSON can hold: {error}") from None
        if not (self._worker and self._worker.stop.alive):
            self._worker = Worker(made_by_script, _SCRIPT, is_quiet=True)
        try:
            reply = self._worker(request)
        except WorkerEndedError:
            message = "the model's chat template takes too much time or memory"
            raise _TooMuchWorkError(message) from None
        if "error" in reply:
            raise ModelError(f"the model's chat template failed: {reply['error']}")
        return reply["text"]


class _TooMuchWorkError(ModelError):
    pass
