"""Checking the judge and the agent before a target is paid for answers that are of no use."""

from evalreg.context import Context
from evalreg.foundation.errors import EvalregError, ServiceError
from evalreg.foundation.text import suggest
from evalreg.run.prepare import PreparedRun
from evalreg.suite.target import Target


def check_local_judge(context: Context, run: PreparedRun) -> None:
    """Make one small call to each model that is to judge locally."""
    for model in run.judges:
        context.judge().check_quickly(model)


def check_project_judge(context: Context, run: PreparedRun) -> None:
    """Check the judge of a `run`. Whether the service may call it shows only in the run itself."""
    if context.environment.is_local:
        check_local_judge(context, run)
    elif not context.is_emulated:
        # A judge named `connection/deployment` lives in another resource.
        models = [model for model in run.judges if "/" not in model]
        try:
            deployed = context.project().deployments() if models else []
        except ServiceError as error:
            # A role may start runs without the right to list deployments.
            if error.status == 403:
                return
            raise
        for model in models:
            if model not in deployed:
                hint = suggest(model, deployed) if deployed else "deploy the model"
                raise EvalregError(f"the project has no deployment `{model}` to judge with", hint)


def check_protocol(context: Context, target: Target) -> None:
    """Refuse an `input` that the agent's protocol does not take, which would fail every row."""
    try:
        agent = context.project().agents.get(target.agent) if target.agent else None
    except ServiceError as error:
        if error.status == 403:
            return
        raise
    # Only the newest version's protocols are known.
    if agent is None or str(target.version or agent.version) != agent.version:
        return
    if "invocations" in agent.protocols and target.body is None:
        message = f"`{agent.name}` is called by the invocations protocol, and takes no messages"
        hint = 'give its own request, such as `input = { message = "{{item.query}}" }`'
        hint += ". Red teaming cannot reach such an agent, but `evalreg simulate` can"
        raise EvalregError(message, hint)
    if "invocations" not in agent.protocols and target.body is not None:
        message = f"`{agent.name}` takes messages, and the target's `input` is a table"
        raise EvalregError(message, 'write it as text, such as `input = "{{item.query}}"`')
