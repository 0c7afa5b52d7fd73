"""The routes that list the model deployments, and that chat with one."""

import uuid

from evalreg.emulator import targets
from evalreg.emulator.protocol import TEXT, Request, Response, Route, answer, needs_project, shape
from evalreg.emulator.service import Service
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError

_CALLS = shape(["role", "tool_calls"], role={"const": "assistant"}, tool_calls={"type": "array"})
_MESSAGES = {"type": "array", "items": {"anyOf": [targets.MESSAGE, _CALLS]}}
_CHAT = shape(["model", "messages"], model=TEXT, messages=_MESSAGES)


class Models:
    def __init__(self, service: Service) -> None:
        self._service = service
        #: The model that each judge's name was last said to have.
        self._judged_by: dict[str, str] = {}

    def routes(self) -> list[Route]:
        return [
            ("GET", "/deployments", self._list),
            ("GET", "/deployments/{}", self._get),
            ("POST", "/openai/v1/chat/completions", self._chat),
        ]

    def _list(self, _request: Request) -> Response:
        deployments = list(map(_deployment, sorted(self._service.agents)))
        return answer({"value": deployments, "nextLink": ""})

    def _get(self, _request: Request, name: str) -> Response:
        if name not in self._service.agents and (model := self._judging_model(name)):
            return answer(_deployment(name) | {"modelName": model, "modelVersion": ""})
        targets.require_deployment(self._service, name)
        return answer(_deployment(name))

    def _judging_model(self, name: str) -> str | None:
        """Return the model with which the local judge answers to `name`. Of several, one stays."""
        if self._service.judge is None:
            return None
        earlier = self._judged_by.get(name)
        try:
            served = self._service.judge().models
        except EvalregError:
            return None
        served.forget()
        models = served.of(name, [earlier] if earlier else [])
        if models and earlier not in models:
            self._judged_by[name] = models[0]
        return self._judged_by[name] if models else None

    def _chat(self, request: Request) -> Response:
        body = request.json(_CHAT)
        if body.get("stream"):
            raise needs_project("`stream`")
        messages = [
            each if each.get("content") is None else each | targets.as_text_message(each)
            for each in body["messages"]
        ]
        sample = targets.ask(self._service, body["model"], messages)
        message = {"role": "assistant", "content": sample["output_text"]}
        return answer(
            {
                "object": "chat.completion",
                "id": f"chatcmpl-{uuid.uuid4().hex}",
                "created": int(self._service.now()),
                "model": body["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            }
        )


def _deployment(name: str) -> Json:
    model = {"modelName": name, "modelVersion": "1", "modelPublisher": "emulator"}
    return {"type": "ModelDeployment", "name": name, **model, "capabilities": {}}
