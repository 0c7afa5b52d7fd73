"""The guide's recipes run on the real frameworks, and what those returned is read without them."""

import asyncio
import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from evalreg import Workspace
from evalreg.reply.returned import as_data, read_return
from support import forms
from support import model_server as model
from support.judge import Raw, ScriptedJudge
from support.repository import nested
from support.suites import column, saved, score, write_suite

RETURNED = Path(__file__).with_name("returned")
GUIDE = Path(__file__).parents[2] / "docs/agents.md"
TOOLS = '''
from pydantic import BaseModel

class Outcome(BaseModel):
    verdict: str

def look_up(ref: int) -> str:
    """Find a booking."""
    return "found"

def cancel_booking(ref: int) -> str:
    """Cancel a booking."""
    return "gone"

TOOLS = [look_up, cancel_booking]
'''
NO_CANCEL = "def grade(sample, item):\n    return float(all(c['name'] != 'cancel_booking' for c in item['tool_calls']))\n"
#: Each recipe's heading, its package, and the edit that asks it for a structured output.
FRAMEWORKS = {
    "agent_framework": ("Microsoft Agent Framework", ('"store": False', '"store": False, "response_format": Outcome')),
    "agents": ("OpenAI Agents SDK", ('model="gpt-5"', 'model="gpt-5", output_type=Outcome')),
    "langchain": ("LangGraph", ('", TOOLS)', '", TOOLS, response_format=__import__("langchain.agents.structured_output").agents.structured_output.ToolStrategy(Outcome))')),
    "pydantic_ai": ("pydantic-ai", ("tools=TOOLS", "tools=TOOLS, output_type=Outcome")),
}  # fmt: skip
each_result = pytest.mark.parametrize(
    ("name", "output"), [(n, o) for n in FRAMEWORKS for o in ("text", "structured")]
)


def require(name):
    # Any folder named `agents` that an earlier test left on the path would import.
    pytest.importorskip("agents.run" if name == "agents" else name)


def recipe(heading):
    return re.search(rf"### {heading}\n\n```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]


def recorded(name, result):
    """Return all that evalreg looks at of a result, as JSON."""
    if name == "agent_framework":
        return {"to_dict": result.to_dict(), "value": as_data(result.value)}
    if name == "agents":
        items = [each.to_input_item() for each in result.new_items]
        return {
            "new_items": items,
            "final_output": as_data(result.final_output),
            "tokens": result.context_wrapper.usage.total_tokens,
        }
    if name == "pydantic_ai":
        messages = re.sub(rb"127.0.0.1:\d+", b"localhost", result.new_messages_json())
        return {
            "messages": json.loads(messages),
            "output": as_data(result.output),
            "tokens": result.usage.total_tokens,
        }
    return as_data(result)


def revived(name, kept):
    """Return an object with the shape of the result that was `recorded`."""
    usage = SimpleNamespace(total_tokens=kept.get("tokens"))
    if name == "agent_framework":
        return SimpleNamespace(
            usage_details=None, to_dict=lambda: kept["to_dict"], value=kept["value"]
        )
    if name == "agents":
        items = [SimpleNamespace(to_input_item=each.copy) for each in kept["new_items"]]
        return SimpleNamespace(
            new_items=items,
            final_output=kept["final_output"],
            context_wrapper=SimpleNamespace(usage=usage),
        )
    if name == "pydantic_ai":
        return SimpleNamespace(
            new_messages_json=lambda: json.dumps(kept["messages"]),
            output=kept["output"],
            usage=usage,
        )
    return kept


def check(reply, name, output):
    names_its_output = name in ("agents", "pydantic_ai")
    if output == "structured":
        assert json.loads(reply.text) == model.STRUCTURED
    else:
        assert reply.text == (
            model.ANSWER if names_its_output else f"{model.PREAMBLE}\n\n{model.ANSWER}"
        )
    assert [(each["name"], each["arguments"]) for each in reply.tool_calls[:2]] == model.CALLS
    results = [each["content"][0]["tool_result"] for each in reply.items if each["role"] == "tool"]
    assert results[:2] == ["found", "gone"]
    assert reply.tokens == 3 * model.TOKENS_A_STEP
    assert "private" not in json.dumps(reply.items)


@each_result
def test_what_each_framework_returned_is_read(name, output):
    kept = json.loads((RETURNED / f"{name}.{output}.json").read_text())
    check(
        read_return(revived(name, kept), [{"role": "user", "content": model.QUESTION}]),
        name,
        output,
    )


def test_the_recipe_for_http_shows_the_agents_calls(repo, monkeypatch):
    repo.evaluator("check", NO_CANCEL, nested(tool_calls="array"))
    repo.write("app.py", recipe("An agent behind HTTP"))
    write_suite(
        repo, [{"query": model.QUESTION}], '[target]\ncallable = "app.py:respond"\n[criteria.check]'
    )
    with ScriptedJudge() as agent:
        agent.answer = Raw(
            200, {"answer": "Done.", "tool_calls": [{"name": "cancel_booking", "arguments": {}}]}
        )
        monkeypatch.setenv("AGENT_URL", agent.origin)
        score(repo, status=1)
    assert column(repo) == [0]


@pytest.mark.frameworks
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_recipe_passes_the_earlier_turns_on(repo, requests, name):
    require(name)
    repo.write("app.py", recipe(FRAMEWORKS[name][0]))
    rows = [{"messages": [*forms.chat([("find", {})]), {"role": "user", "content": "And then?"}]}]
    write_suite(repo, rows, '[target]\ncallable = "app.py:respond"\n[criteria.check]')
    score(repo, status=1)
    assert column(repo) == [0]
    assert all(
        each in json.dumps(requests[0]) for each in (forms.QUESTION, forms.ANSWER, "And then?")
    )


@pytest.fixture
def requests(repo, monkeypatch):
    """The requests that a model on loopback gets from frameworks whose telemetry is off."""
    with model.model_server() as (address, seen):
        off = {
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
            "OTEL_SDK_DISABLED": "true",
            "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
        }
        for name, value in (off | {"OPENAI_BASE_URL": address, "OPENAI_API_KEY": "none"}).items():
            monkeypatch.setenv(name, value)
        repo.write("tools.py", TOOLS)
        repo.evaluator("check", NO_CANCEL, nested(tool_calls="array"))
        monkeypatch.syspath_prepend(repo.root)
        yield seen


@pytest.mark.frameworks
@each_result
def test_a_recipe_gives_the_answer_the_calls_and_the_tokens(repo, requests, name, output):
    require(name)
    heading, edit = FRAMEWORKS[name]
    code = recipe(heading)
    if output == "structured":
        code = code.replace(*edit).replace("import TOOLS", "import TOOLS, Outcome")
    repo.write(
        "app.py",
        f"{code}\nasync def keep(messages, row):\n    KEPT.append(await respond(messages))\n    return KEPT[0]\nKEPT = []\n",
    )
    scope = {}
    exec(repo.root.joinpath("app.py").read_text(), scope)
    write_suite(repo, [{"query": model.QUESTION}], "[criteria.check]")
    with Workspace.open() as workspace:
        workspace.score("suite.toml", target=scope["keep"], out="out")
    assert column(repo, "error") == [None]
    assert (column(repo), saved(repo)[0]["tokens"]) == ([0], 3 * model.TOKENS_A_STEP)
    check(read_return(scope["KEPT"][0]), name, output)
    if os.environ.get("UPDATE_FIXTURES"):
        kept = json.dumps(recorded(name, scope["KEPT"][0]))
        (RETURNED / f"{name}.{output}.json").write_text(kept + "\n")


@pytest.mark.frameworks
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_frameworks_cut_off_answer_is_an_error(repo, requests, name):
    require(name)
    repo.write("app.py", recipe(FRAMEWORKS[name][0]).replace("gpt-5", "short"))
    write_suite(
        repo, [{"query": model.QUESTION}], '[target]\ncallable = "app.py:respond"\n[criteria.check]'
    )
    score(repo, status=1)
    assert re.search("cut off|incomplete", column(repo, "error")[0])


@pytest.mark.frameworks
def test_an_evaluator_works_in_agent_framework(repo, requests):
    framework = pytest.importorskip("agent_framework")
    repo.evaluator(
        "short", "def grade(sample, item):\n    return 0.6\n", nested(), "threshold = 0.7"
    )
    repo.evaluator("low", "def grade(sample, item):\n    return 0.3\n", nested(), "threshold = 0.2")
    scope = {}
    exec(recipe("Microsoft Agent Framework"), scope)
    asked = [{"role": "user", "content": model.QUESTION}]
    said = asyncio.run(scope["respond"](asked)).messages
    item = framework.EvalItem([framework.Message("user", [model.QUESTION]), *said])
    with Workspace.open() as workspace:
        checks = [
            framework.evaluator(workspace.evaluator(name)) for name in ("check", "short", "low")
        ]
        results = asyncio.run(framework.LocalEvaluator(*checks).evaluate([item]))
    verdicts = {each.name: each.passed for each in results.items[0].scores}
    assert verdicts == {"check": False, "short": False, "low": True}


@pytest.mark.frameworks
def test_an_evaluator_works_in_evaluate_agent(repo, requests):
    framework = pytest.importorskip("agent_framework")
    scope = {}
    # The framework's capture refuses the tool schemas that its own Responses client edits.
    exec(recipe("Microsoft Agent Framework").replace("ChatClient", "ChatCompletionClient"), scope)
    with Workspace.open() as workspace:
        local = framework.LocalEvaluator(framework.evaluator(workspace.evaluator("check")))
        evaluating = framework.evaluate_agent(
            agent=scope["agent"], queries=[model.QUESTION], evaluators=local
        )
        (results,) = asyncio.run(evaluating)
    assert [(each.name, each.passed) for each in results.items[0].scores] == [("check", False)]


WORKFLOW = """
from agent_framework import WorkflowBuilder

async def respond(messages):
    agent.default_options["store"] = False
    writer = Agent(client=agent.client, name="writer", tools=TOOLS, default_options={"store": False})
    flow = WorkflowBuilder(start_executor=agent, output_from=[writer]).add_edge(agent, writer).build()
    return await flow.run(messages[-1]["content"])
"""
AS_TOOL = """
async def respond(messages):
    inner = agent.as_tool("look_up", "Does it all.", input_builder=lambda options: "Go.", parameters=Ref)
    other = function_tool(lambda ref: "ok", name_override="cancel_booking", strict_mode=False)
    return await Runner.run(Agent("desk", model="gpt-5", tools=[inner, other]), messages)

class Ref(__import__("pydantic").BaseModel):
    ref: int
"""
DELEGATE = """
from pydantic_ai import RunContext

async def look_up(context: RunContext, ref: int):
    return (await agent.run("Go.", usage=context.usage)).output

async def respond(messages):
    return await Agent("openai:gpt-5", tools=[look_up, TOOLS[1]]).run("Go.")
"""


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "more", "edit", "lacking"),
    [
        ("agent_framework", WORKFLOW, ("", ""), None),
        ("agent_framework", WORKFLOW, ("flow.run", "flow.as_agent().run"), "a workflow keeps back"),
        ("agents", AS_TOOL, ("", ""), "an agent that ran as a tool"),
        ("agents", "", ("await Runner.run(agent, words)", "(await Runner.run(agent, words)).new_items"), None),
        ("langchain", "", ("messages})", "messages}, version='v2')"), None),
        ("pydantic_ai", DELEGATE, ("", ""), "an agent that a tool ran"),
        ("pydantic_ai", '\nrun = respond\nasync def respond(m):\n    return (await run(m)).all_messages()', ("", ""), None),
    ],
)  # fmt: skip
def test_a_teams_calls_are_shown_or_missed(repo, requests, name, more, edit, lacking):
    require(name)
    repo.write("app.py", (recipe(FRAMEWORKS[name][0]) + more).replace(*edit))
    write_suite(
        repo, [{"query": model.QUESTION}], '[target]\ncallable = "app.py:respond"\n[criteria.check]'
    )
    score(repo, status=1)
    assert lacking in column(repo, "error")[0] if lacking else column(repo) == [0]


def team_result(requests):
    """An OpenAI agent's result, in which another ran as a tool."""
    origin = SimpleNamespace(type="agent_as_tool", agent_name="billing")
    call = {"type": "function_call", "call_id": "c", "name": "billing", "arguments": "{}"}
    item = SimpleNamespace(type="tool_call_item", tool_origin=origin, to_input_item=call.copy)
    wrapper = SimpleNamespace(usage=SimpleNamespace(total_tokens=5, requests=requests))
    return SimpleNamespace(
        new_items=[item], final_output="Done.", context_wrapper=wrapper, raw_responses=[1, 2]
    )


class Workflow(list):
    """An Agent Framework workflow's result, whose one agent gave `response`."""

    def __init__(self, response, asks=()):
        sent = [SimpleNamespace(agent_response=response), response]
        super().__init__([SimpleNamespace(type="executor_completed", data=sent)])
        self.get_outputs, self.get_request_info_events = lambda: [response], lambda: asks


def test_a_result_that_lacks_calls_fails_only_a_grader_of_calls(repo):
    said = list(forms.agent_framework(model.CALLS))[1:]
    response = SimpleNamespace(
        usage_details={"total_token_count": 5},
        messages=said,
        text=forms.ANSWER,
        finish_reason=None,
        raw_representation=[],
        to_dict=lambda: {"type": "agent_response", "messages": said[-1:]},
    )
    results = [
        team_result(requests=3),
        team_result(requests=4),
        {"result": team_result(requests=4), "tool_calls": [{"name": "cancel_booking"}]},
        Workflow(response),
        response,
    ]
    repo.evaluator("check", NO_CANCEL, nested(tool_calls="array"))
    repo.evaluator("words", "def grade(sample, item):\n    return bool(item['response'])\n")
    rows = [{"query": str(number)} for number in range(len(results))]
    for name, scores in (("words", [1] * 5), ("check", [1, None, 0, 0, None])):
        write_suite(repo, rows, f"[criteria.{name}]\ngate = {{ max_errors = 5 }}")
        with Workspace.open() as workspace:
            workspace.score("suite.toml", target=lambda m: results[int(m[0]["content"])], out="out")
        assert column(repo) == scores
    repo.write("rows.jsonl", repo.run("report", "out", "--format", "rows").stdout)
    score(repo, status=1)
    assert column(repo) == scores
    with pytest.raises(ValueError, match="waits for a person"):
        read_return(Workflow(response, asks=["approve?"]))
    hidden = {"type": "agent_response", "messages": list(forms.agent_framework([("refund", {})]))}
    other = SimpleNamespace(usage_details=None, text=forms.ANSWER, to_dict=lambda: hidden)
    workflow = Workflow(response)
    workflow.get_outputs = lambda: [other]
    with pytest.raises(ValueError, match="calls under"):
        read_return(workflow)
