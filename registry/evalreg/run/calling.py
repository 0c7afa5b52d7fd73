"""From a suite's `[target]` to the caller that reaches it locally."""

from contextlib import closing
from functools import cache
from pathlib import Path

from evalreg.calls.backoff import RetryLimits
from evalreg.calls.limit import GENTLE_OPENING, OPENING
from evalreg.context import Context
from evalreg.foundation.errors import EvalregError
from evalreg.run.request import DEFAULT_RETRIES
from evalreg.suite.target import Target
from evalreg.targets.callable import Function, load_function, load_stand_in
from evalreg.targets.caller import Caller, Responder


def open_caller(
    context: Context, target: Target, base: Path, *, stand_in: bool, retries: int = DEFAULT_RETRIES
) -> Caller:
    """Return a caller. With `stand_in`, a function plays a hosted agent or model.

    `base` is the folder that a callable's file is relative to. `retries` is the command's, which
    the target's own overrides.
    """
    responder: Responder
    if target.function:
        responder = Function(target.function, target.timeout)
    elif target.callable:
        responder = load_function(target.callable, target.folder or base, target.timeout)
    elif stand_in:
        name, stand_ins = str(target.agent or target.model), context.config.agents
        responder = load_stand_in(name, stand_ins, context.root, target.timeout)
        context.listener.note(f"`{name}` is played by its stand-in, {stand_ins[name]}")
    else:
        responder = _hosted(context, target)
    allowed = _retries(target, retries)
    # A wait in a queue would count as the target's time, and a refusal may have no retry.
    opening = GENTLE_OPENING if target.is_timed or not allowed.throttled else OPENING
    return Caller(responder, target.concurrency, allowed, context.listener, opening)


def _hosted(context: Context, target: Target) -> Responder:
    from evalreg.calls.model_servers import project_server
    from evalreg.foundry.chat import ChatServer
    from evalreg.targets.hosted import Hosted

    @cache
    def served(name: str) -> frozenset[str]:
        if (agent := context.project().agents.get(name)) is None:
            raise EvalregError(f"the project has no agent `{name}`", "check its name")
        return agent.served

    project = project_server(context.config, context.environment)
    server = ChatServer(context.require_endpoint(), project.key, project.scope, project.denied_hint)
    return Hosted(target, context.keep_open(closing(server)), served)


def _retries(target: Target, commands: int) -> RetryLimits:
    if target.retries is not None:
        return RetryLimits(throttled=target.retries, failing=target.retries, is_patient=False)
    # Finding the limit draws some refusals, so those get more retries.
    return RetryLimits(failing=commands) if commands else RetryLimits(throttled=0, failing=0)
