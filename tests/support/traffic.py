"""A stand-in agent in the emulator, and calls of it as production would make them."""

import pytest

AGENT = """\
def reply(messages):
    question = messages[-1]["content"]
    if question == "crash":
        raise RuntimeError("down")
    if question == "refund":
        call = {"type": "tool_call", "tool_call_id": "1", "name": "refund", "arguments": {"n": 5}}
        said = [call, {"type": "text", "text": "Done."}]
        items = [{"role": "assistant", "content": said}]
        return {"output_text": "Done.", "tool_calls": [call], "output_items": items}
    return f"You said {question} ({len(messages)})"
"""


@pytest.fixture
def ask(emulator, repo, http):
    """Call the agent `support` through the project, or with `own` at its own endpoint."""
    repo.write("support_agent.py", AGENT)
    emulator.agents["support"] = "support_agent.py:reply"

    def send(text, *, own=False, version=None, **fields):
        if own:
            path = "/agents/support/endpoint/protocols/openai/responses"
        else:
            path = "/openai/v1/responses"
            fields["agent_reference"] = {"name": "support", "version": version}
        return http("POST", path, json={"input": text, **fields})

    return send
