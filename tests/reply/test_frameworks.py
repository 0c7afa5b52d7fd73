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
    assert [(each["name"], each["arguments"]) for each in reply.tool_calls] == model.CALLS
    results = [each["content"][0]["tool_result"] for each in reply.items if each["role"] == "tool"]
    assert results == ["found", "gone"]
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


TEAM_TOOLS = """
from tools import cancel_booking

async def streamed(run):
    return await run("Go.", stream=True).get_final_response()
"""
#: For each framework, what builds a team whose member cancels the booking.
TEAMS = {
    "agent_framework": """
from agent_framework import *
from agent_framework.openai import OpenAIChatClient

from agent_framework.orchestrations import HandoffBuilder

def agent(name, *tools, **more):
    client = OpenAIChatClient(model="eager")
    return Agent(client=client, name=name, tools=tools, default_options={"store": False}, **more)

def keeper(name, *tools):
    return agent(name, *tools, require_per_service_call_history_persistence=True)

def handoff(*tools, **settings):
    desk, writer = keeper("desk", *tools), keeper("writer")
    builder = HandoffBuilder(participants=[desk, writer], **settings)
    return builder.with_start_agent(desk).add_handoff(desk, [writer]).build()

def flow(first=None):
    first, writer = first or agent("clerk", cancel_booking), agent("writer")
    return WorkflowBuilder(start_executor=first, output_from=[writer]).add_edge(first, writer).build()

def around(inner):
    @executor(id="words")
    async def words(response: AgentResponse, context: WorkflowContext[str]) -> None:
        await context.send_message(response.text)

    inner, writer = WorkflowExecutor(inner, id="inner"), agent("writer")
    builder = WorkflowBuilder(start_executor=inner, output_from=[writer])
    return builder.add_chain([inner, words, writer]).build()
""",
    "agents": """
from agents import Agent, Runner, function_tool, handoff
from agents.extensions.handoff_filters import remove_all_tools

def desk(tools=(cancel_booking,), **settings):
    clerk = Agent("clerk", model="eager", tools=[*map(function_tool, tools)], **settings)
    return Agent("desk", model="eager", tools=[clerk.as_tool("clerk", "Does it.")])

async def polished():
    clerk = Agent("clerk", model="eager", tools=[function_tool(cancel_booking)])
    said = (await Runner.run(clerk, "Go.")).to_input_list()
    return await Runner.run(Agent("editor", model="eager"), [*said, {"role": "user", "content": "Polish it."}])

def handing_over():
    other = handoff(Agent("writer", model="eager"), input_filter=remove_all_tools)
    return Agent("desk", model="hasty", tools=[function_tool(cancel_booking)], handoffs=[other])
""",
    "langchain": """
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.runnables import RunnableLambda

ASKED = {"messages": [{"role": "user", "content": "Go."}]}
clerk = create_agent("openai:eager", [cancel_booking])
as_tool = (RunnableLambda(lambda _: ASKED) | clerk).as_tool(name="clerk", arg_types={"task": str})

@tool(response_format="content_and_artifact", description="Does it.")
async def with_artifact(task: str):
    state = await clerk.ainvoke(ASKED)
    return state["messages"][-1].content, state["messages"]
""",
    "pydantic_ai": """
from pydantic_ai import Agent, RunContext, ToolReturn
from tools import Outcome

clerk = Agent("openai:eager", tools=[cancel_booking])

async def delegate(context: RunContext, task: str) -> str:
    return (await clerk.run(task, usage=context.usage)).output

async def with_metadata(context: RunContext, task: str):
    result = await clerk.run(task, usage=context.usage)
    return ToolReturn(result.output, metadata=result.new_messages())
""",
}


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "returned", "outcome"),
    [
        ("agent_framework", "await flow().run('Go.')", 0),
        ("agent_framework", "await streamed(flow().run)", 0),
        ("agent_framework", "await streamed(agent('desk', cancel_booking).run)", 0),
        ("agent_framework", "await flow().as_agent().run('Go.')", "a workflow keeps back"),
        ("agent_framework", "await streamed(flow().as_agent().run)", "a workflow keeps back"),
        ("agent_framework", "await flow(flow().as_agent(name='inner')).run('Go.')", "a workflow keeps back"),
        ("agent_framework", "await around(flow()).run('Go.')", "executors that are no agents"),
        ("agent_framework", "await agent('desk', agent('clerk', cancel_booking).as_tool()).run('Go.')", "`clerk`, which ran as a tool"),
        ("agent_framework", "await flow(agent('desk', agent('clerk', cancel_booking).as_tool(arg_name='job'))).run('Go.')", "`clerk`, which ran as a tool"),
        ("agent_framework", "await flow(keeper('clerk', cancel_booking)).run('Go.')", 0),
        ("agent_framework", "await handoff(cancel_booking).run('Go.')", 0),
        ("agent_framework", "await handoff().run('Go.')", 1),
        ("agent_framework", "await handoff(termination_condition=lambda said: 'cancelled' in said[-1].text).run('Go.')", 1),
        ("agents", "await polished()", 0),
        ("pydantic_ai", "await Agent('openai:eager').run('Polish it.', message_history=(await clerk.run('Go.')).all_messages())", 0),
        ("agents", "await Runner.run(desk(), 'Go.')", "`clerk`, which ran as a tool"),
        ("agents", "await Runner.run(desk(tool_use_behavior='stop_on_first_tool'), 'Go.')", "`clerk`, which ran as a tool"),
        ("agents", "(await Runner.run(desk(), 'Go.')).new_items", "`clerk`, which ran as a tool"),
        ("agents", "await Runner.run(desk(tools=()), 'Go.')", 1),
        ("agents", "await Runner.run(handing_over(), 'Go.')", 0),
        ("langchain", "await clerk.ainvoke(ASKED, version='v2')", 0),
        ("langchain", "await create_agent('openai:eager', [with_artifact]).ainvoke(ASKED)", 0),
        ("langchain", "await create_agent('openai:eager', [as_tool]).ainvoke(ASKED)", "returned as text"),
        ("pydantic_ai", "(await clerk.run('Go.')).all_messages()", 0),
        ("pydantic_ai", "await Agent('openai:eager', tools=[with_metadata]).run('Go.')", 0),
        ("pydantic_ai", "await Agent('openai:eager', tools=[delegate]).run('Go.')", "its usage counts"),
        ("pydantic_ai", "await Agent('openai:eager', tools=[delegate], output_type=Outcome).run('Go.')", "its usage counts"),
        ("pydantic_ai", "await Agent('openai:eager', output_type=delegate).run('Go.')", "its usage counts"),
    ],
)  # fmt: skip
def test_a_teams_calls_are_shown_or_missed(repo, requests, name, returned, outcome):
    require(name)
    respond = f"\nasync def respond(messages):\n    return {returned}\n"
    repo.write("app.py", TEAM_TOOLS + TEAMS[name] + respond)
    write_suite(repo, [{"query": "Go."}], '[target]\ncallable = "app.py:respond"\n[criteria.check]')
    score(repo)
    if isinstance(outcome, str):
        assert outcome in column(repo, "error")[0]
    else:
        assert (column(repo), saved(repo)[0]["answer"]) == ([outcome], model.ANSWER)


def team_result(*tools):
    """An OpenAI agent's result, in which another with these tools ran as a tool."""
    inner = SimpleNamespace(name="billing", tools=tools, handoffs=[], mcp_servers=[], prompt=None)
    call = {"type": "function_call", "call_id": "c", "name": "billing", "arguments": "{}"}
    item = SimpleNamespace(
        agent=SimpleNamespace(tools=[SimpleNamespace(_agent_instance=inner)]),
        tool_origin=SimpleNamespace(type="agent_as_tool", agent_name="billing"),
        to_input_item=call.copy,
    )
    wrapper = SimpleNamespace(usage=SimpleNamespace(total_tokens=5))
    return SimpleNamespace(new_items=[item], final_output="Done.", context_wrapper=wrapper)


def response_of(calls, tools=None, **attributes):
    """An Agent Framework agent's response. `tools` has the schemas that it keeps."""
    said = list(forms.agent_framework(calls))[1:]
    kept = {"agent_framework.evaluation": tools}
    whole = {"type": "agent_response", "messages": said, "additional_properties": kept}
    whole["finish_reason"] = "stop"
    usual = {"response_id": "r", "finish_reason": "stop", "model": "gpt", "text": forms.ANSWER}
    return SimpleNamespace(
        usage_details={"total_token_count": 5},
        messages=[SimpleNamespace(role=each["role"], to_dict=each.copy) for each in said],
        to_dict=whole.copy,
        **usual | attributes,
    )


def update_of(text, *contents):
    return SimpleNamespace(text=text, contents=contents, author_name="writer", response_id="r")


class Workflow(list):
    """An Agent Framework workflow's result, whose one agent gave `response`."""

    def __init__(self, response, outputs=(), asks=()):
        outputs = outputs or [response]
        sent = [SimpleNamespace(agent_response=response), *outputs]
        super().__init__([SimpleNamespace(type="executor_completed", data=sent)])
        self.get_outputs, self.get_request_info_events = lambda: outputs, lambda: asks


def with_sub_agent(form, **held):
    """A turn with one call, whose result has these fields too."""
    turn = list(form([("billing", {})]))
    result = turn[2].get("parts", turn[2:3])[0]
    result |= held
    return turn


def pydantic_ai_result(turn, calls, requests=0):
    usage = SimpleNamespace(total_tokens=5, tool_calls=calls, requests=requests)
    return SimpleNamespace(new_messages_json=lambda: json.dumps(turn), output="Done.", usage=usage)


CANCELS = model.CALLS[1:]
TASK = {"properties": {"task": {"type": "string", "description": "Task for billing"}}}
SUMMARY = {
    "type": "human",
    "content": "So far…",
    "additional_kwargs": {"lc_source": "summarization"},
}
#: Transcripts with the score of a ban, which is None where they show that calls are missing.
TRANSCRIPTS = [
    (with_sub_agent(forms.langchain, artifact=list(forms.langchain(CANCELS))), 0),
    (with_sub_agent(forms.langchain, artifact=[{"page_content": "A passage."}]), 1),
    (with_sub_agent(forms.langchain, content="[AIMessage(content='', tool_calls=[{'name': 'a'}])]"), None),
    (with_sub_agent(forms.pydantic_ai, metadata=list(forms.pydantic_ai(CANCELS))), 0),
    ([SUMMARY, *list(forms.langchain([]))[1:]], None),
    ([SUMMARY, *forms.langchain([])], 1),
]  # fmt: skip


def test_a_result_that_lacks_calls_fails_only_a_grader_of_calls(repo):
    streamed = {"raw_representation": [SimpleNamespace(model="gpt")]}
    as_agent = response_of([], model=None, **streamed)
    call = SimpleNamespace(type="function_call", call_id="other")
    filtered, cancel = team_result(), list(forms.responses(CANCELS))[3]
    filtered.raw_responses = [SimpleNamespace(to_input_items=lambda: [cancel])]
    results, scores = zip(
        (team_result(), 1),
        (team_result("cancel_booking"), None),
        ({"output_text": "Done.", "output_items": team_result("a").new_items}, None),
        ({"result": team_result("a"), "tool_calls": []}, 1),
        ({"result": team_result("a"), "tool_calls": [{"name": "cancel_booking"}]}, 0),
        (response_of([("billing", {})], {"billing": {"input_schema": TASK}}), None),
        (response_of([("billing", {})], {"billing": {"input_schema": TASK | {"title": "a"}}}), 1),
        (response_of([], **streamed), 1),
        (response_of([("billing", {})], {"billing": {"input_schema": TASK}}).to_dict(), None),
        (as_agent, None),
        (filtered, 0),
        (Workflow(response_of(CANCELS)), 0),
        (Workflow(as_agent), None),
        (Workflow(response_of([]), [response_of([], response_id="inner")]), None),
        (Workflow(response_of([]), [update_of("Done.", call)]), None),
        (pydantic_ai_result(TRANSCRIPTS[3][0], calls=2), 0),
        (pydantic_ai_result(list(forms.pydantic_ai([("final_result", {})])), calls=1), None),
        (pydantic_ai_result(list(forms.pydantic_ai([("billing", {})])), 1, requests=3), 1),
        (pydantic_ai_result(list(forms.pydantic_ai([("billing", {})])), 1, requests=4), None),
        *TRANSCRIPTS,
        strict=True,
    )
    repo.evaluator("check", NO_CANCEL, nested(tool_calls="array"))
    repo.evaluator("words", "def grade(sample, item):\n    return bool(item['response'])\n")
    rows = [{"query": forms.QUESTION, "id": number} for number in range(len(results))]
    for name, expected in (("words", [1] * len(rows)), ("check", list(scores))):
        write_suite(repo, rows, f"[criteria.{name}]\ngate = {{ max_errors = 99 }}")
        with Workspace.open() as workspace:
            workspace.score("suite.toml", target=lambda _, row: results[row["id"]], out="out")
        assert column(repo) == expected
    repo.write("rows.jsonl", repo.run("report", "out", "--format", "rows").stdout)
    score(repo, status=1)
    assert column(repo) == list(scores)


def test_a_stored_transcript_shows_its_sub_agents_calls_or_is_refused(repo):
    repo.evaluator("check", NO_CANCEL, nested(tool_calls="array"))
    rows = [{"id": number, "messages": said} for number, (said, _) in enumerate(TRANSCRIPTS)]
    write_suite(repo, rows, "[criteria.check]\ngate = { max_errors = 99 }")
    score(repo, status=1)
    assert column(repo) == [expected for _, expected in TRANSCRIPTS]


def test_a_handoff_shows_each_agents_calls_and_waits_for_no_one():
    first, last = response_of(CANCELS, response_id=None), response_of([], response_id=None)
    result = Workflow(last, asks=[SimpleNamespace(data=SimpleNamespace(terminate=list))])
    note = SimpleNamespace(should_respond=False)
    result[:] = [SimpleNamespace(type="executor_completed", data=[note, e]) for e in (first, last)]
    reply = read_return(result)
    assert (reply.call_names, reply.tokens) == (["cancel_booking"], 10)
    assert not reply.fields.get("calls_unseen")


def test_a_streamed_workflows_answer_is_joined_as_it_was_written():
    pieces = [update_of(text) for text in ("It is can", "celled.", "")]
    assert read_return(Workflow(response_of([]), pieces)).text == "It is cancelled."
    with pytest.raises(ValueError, match="waits for a person"):
        read_return(Workflow(response_of([]), asks=[SimpleNamespace(data="approve?")]))
