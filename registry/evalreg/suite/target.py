"""What answers each row: an agent, a model or the team's own function."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError
from evalreg.kinds import mapping
from evalreg.kinds.mapping import RunInputs
from evalreg.reply import history
from evalreg.reply.messages import role_of
from evalreg.reply.places import CONTEXT, HISTORY, REPLY_COLUMNS

DEFAULT_INPUT = "{{item.query}}"
#: The seconds that one call may take.
DEFAULT_TIMEOUT = 300
_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}")


class TargetError(EvalregError):
    """One call of a target failed. That is an error on its row, never a wrong answer."""


@dataclass(frozen=True)
class Target:
    """A suite's `[target]`. Exactly one of `agent`, `model` and `callable` is set."""

    agent: str | None = None
    version: str | int | None = None
    model: str | None = None
    callable: str | None = None
    input: str | list[dict[str, str]] | Json | None = None
    sampling: Mapping[str, Any] = field(default_factory=dict)
    #: The calls at once. If it is None, they follow what the target takes.
    concurrency: int | None = None
    #: How often a call is made again after throttling, a 5xx or a failed connection.
    retries: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    #: The function itself, if the Python API was given one. `callable` then only names it.
    function: Callable[..., Any] | None = field(default=None, compare=False)
    #: The folder that the file of `callable` is relative to, if that is not the suite's.
    folder: Path | None = None
    #: Whether a gate limits how long its calls take.
    is_timed: bool = False

    @classmethod
    def named(
        cls,
        function: str | Callable[..., Any] | None = None,
        agent: str | None = None,
        model: str | None = None,
    ) -> "Target | None":
        """Return the target that a command's options name, if they name one."""
        if sum(each is not None for each in (function, agent, model)) > 1:
            hint = "give one of `--callable`, `--agent` and `--model`"
            raise EvalregError("there can be exactly one target", hint)
        if isinstance(function, str):
            return cls(callable=function, folder=Path.cwd())
        if function is not None:
            name = getattr(function, "__qualname__", type(function).__qualname__)
            return cls(callable=f"{function.__module__}:{name}", function=function)
        if agent is None:
            return cls(model=model) if model else None
        name, _, version = agent.partition("@")
        if not name:
            raise EvalregError(f"`{agent}` names no agent", "write it as `NAME` or `NAME@VERSION`")
        return cls(name, version or None)

    def replacing(self, suites: "Target | None") -> "Target":
        """Return this target with the suite's `input` and limits. It stands in for the suite's."""
        if suites is None:
            return self
        return replace(
            suites,
            agent=self.agent,
            version=self.version,
            model=self.model,
            callable=self.callable,
            function=self.function,
            folder=self.folder,
            sampling=suites.sampling if self.model else {},
        )

    @property
    def who(self) -> dict[str, str]:
        """Who answers, as `Target.named` takes it: `{"agent": "support@3"}`."""
        if self.callable:
            return {"function": self.callable}
        if self.model:
            return {"model": self.model}
        return {"agent": f"{self.agent}@{self.version}" if self.version else str(self.agent)}

    @property
    def is_hosted(self) -> bool:
        """Whether the service makes the call."""
        return self.callable is None

    @property
    def body(self) -> Json | None:
        """The agent's own request, with its templates, if it speaks the invocations protocol."""
        return self.input if isinstance(self.input, dict) else None

    @property
    def messages(self) -> list[dict[str, str]]:
        """The input messages, with their templates."""
        if isinstance(self.input, list):
            return self.input
        if isinstance(self.input, dict):
            return [{"role": "user", "content": text} for text in _texts(self.input)]
        return [{"role": "user", "content": self.input or DEFAULT_INPUT}]

    @property
    def templates(self) -> list[str]:
        return [
            each for message in self.messages for each in _PLACEHOLDER.findall(message["content"])
        ]

    @cached_property
    def takes_history(self) -> bool:
        """Whether it is asked `query`, and its `input` does not place the earlier turns itself."""
        named = {parsed[1][0] for each in self.templates if (parsed := mapping.parse(each))}
        return "query" in named and named.isdisjoint((HISTORY, "messages"))

    @property
    def takes_messages(self) -> bool:
        """Whether it is given a row's `messages` as they are stored."""
        return self.input is None and not self.is_hosted

    def question_columns(self, settings: Collection[str]) -> list[str]:
        """Return the columns that make up the user's message, unless `query` is one of them."""
        asked = (each["content"] for each in self.messages if each["role"] == "user")
        templates = (each for text in asked for each in _PLACEHOLDER.findall(text))
        named = {parsed[1][0] for each in templates if (parsed := mapping.parse(each))}
        if not named.isdisjoint(("query", "messages")):
            return []
        return sorted(named.difference(settings, REPLY_COLUMNS, (CONTEXT, HISTORY)))

    def conversation(self, item: Json) -> list[Json]:
        """Return the messages for one row: its question, after the conversation so far."""
        stored = item.get("messages")
        if self.takes_messages and isinstance(stored, list):
            asked = [index for index, message in enumerate(stored) if role_of(message) == "user"]
            if asked:
                return stored[: asked[-1] + 1]
        earlier, question = history.split(item) if self.takes_history else ([], None)
        if self.body is not None:
            if earlier:
                # An agent's own request has no place for a system message or for earlier turns.
                item = item | {"query": history.as_one_text([*earlier, question or {}])}
            request = json.dumps(render_body(self.body, item), ensure_ascii=False)
            return [{"role": "user", "content": request}]
        if self.input is None and question and not isinstance(question["content"], str):
            # It has a picture or a file, which `query` lacks.
            return [*earlier, question]
        if earlier and question and isinstance(question["content"], str) and item.get("query"):
            item = item | {"query": question["content"]}
        own = [each | {"content": render(each["content"], item)} for each in self.messages]
        return history.with_earlier(earlier, own) if earlier else own

    def payload(self) -> Json:
        """Return the run's `target`."""
        if self.model:
            sampling = {"sampling_params": dict(self.sampling)} if self.sampling else {}
            return {"type": "azure_ai_model", "model": self.model, **sampling}
        version = {} if self.version is None else {"version": str(self.version)}
        return {"type": "azure_ai_agent", "name": self.agent, **version}

    def input_problems(self, columns: frozenset[str] | None) -> Iterator[Problem]:
        """Yield each template that would reach the target unfilled."""
        key = ("target", "input")
        for template in self.templates:
            if template.startswith("{{sample."):
                hint = "use `{{item.column}}`: there is no reply yet"
                yield Problem("E513", f"the target's input holds `{template}`", hint, key)
            elif fault := mapping.template_fault(template, RunInputs(columns)):
                yield Problem(fault.code, f"the target's input: {fault.message}", fault.hint, key)
        for message in self.messages:
            if re.search(r"\{\{|\{\s*item\.", _PLACEHOLDER.sub("", message["content"])):
                text = "the target's input has a template with unmatched braces"
                yield Problem("E512", text, "write it as `{{item.column}}`", key)
        if not self.templates:
            text = "the target's input has no template, so every row would ask the same"
            yield Problem("E512", text, "add one, such as `{{item.query}}`", key)


def table_problems(table: Json) -> Iterator[Problem]:
    """Yield what the schema cannot say about a `[target]` table."""
    chosen = table.keys() & {"agent", "model", "callable"}
    if len(chosen) != 1:
        message = "a target needs exactly one of `agent`, `model` and `callable`"
        yield Problem("E520", message, "keep one", ("target",))
    owners = {
        "version": "agent",
        "sampling": "model",
        "timeout": "callable",
    }
    for key, owner in owners.items():
        if key in table and owner not in chosen:
            yield Problem("E520", f"`{key}` goes only with `{owner}`", "remove it", ("target", key))
    if isinstance(table.get("input"), dict) and "agent" not in chosen:
        message = "a table as `input` is the request of a hosted agent, and goes only with `agent`"
        yield Problem("E520", message, "write it as text, or as messages", ("target", "input"))


def render(text: str, item: Json) -> str:
    """Fill each template in one pass, so that braces in a row's own text stay text."""

    def fill(found: re.Match[str]) -> str:
        value = mapping.resolve(found[0], item) if mapping.parse(found[0]) else None
        if value is None:
            raise TargetError(f"the row has no value for `{found[0]}`")
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return _PLACEHOLDER.sub(fill, text)


def render_body(body: Any, item: Json) -> Any:
    """Fill the templates in each text of a request."""
    if isinstance(body, dict):
        return {key: render_body(value, item) for key, value in body.items()}
    if isinstance(body, list):
        return [render_body(value, item) for value in body]
    return render(body, item) if isinstance(body, str) else body


def _texts(body: Any) -> Iterator[str]:
    if isinstance(body, str):
        yield body
    elif isinstance(body, dict | list):
        for value in body.values() if isinstance(body, dict) else body:
            yield from _texts(value)
