"""One turn of an agent in each form that evalreg reads. Each writer takes the calls that it made."""

import json

QUESTION, ANSWER, THOUGHT = "Cancel booking 4.", "It is done.", "A private thought."


def chat(calls):
    yield {"role": "user", "content": QUESTION}
    for n, (name, arguments) in enumerate(calls):
        call = {
            "id": f"c{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        yield {"role": "assistant", "content": None, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": f"c{n}", "content": "ok"}
    yield {"role": "assistant", "content": ANSWER, "reasoning_content": THOUGHT}


def responses(calls):
    yield {"type": "message", "role": "user", "content": [{"type": "input_text", "text": QUESTION}]}
    yield {
        "type": "mcp_list_tools",
        "server_label": "desk",
        "tools": [{"name": "refund", "input_schema": {}}],
    }
    yield {"type": "reasoning", "summary": [{"type": "summary_text", "text": THOUGHT}]}
    for n, (name, arguments) in enumerate(calls):
        call = {"name": name, "arguments": json.dumps(arguments)}
        if n % 2:
            yield {"type": "mcp_approval_request", "id": f"a{n}", **call}
            yield {
                "type": "mcp_call",
                "id": f"m{n}",
                "approval_request_id": f"a{n}",
                "output": "ok",
                **call,
            }
        else:
            yield {"type": "function_call", "call_id": f"c{n}", **call}
            yield {"type": "function_call_output", "call_id": f"c{n}", "output": "ok"}
    yield {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": ANSWER}],
    }


def foundry(calls):
    yield {"role": "user", "content": [{"type": "text", "text": QUESTION}]}
    for n, (name, arguments) in enumerate(calls):
        yield {
            "role": "assistant",
            "content": [
                {
                    "type": "openapi_call",
                    "tool_call_id": f"c{n}",
                    "name": name,
                    "arguments": arguments,
                }
            ],
        }
        yield {
            "role": "tool",
            "tool_call_id": f"c{n}",
            "content": [{"type": "openapi_call_output", "openapi_call_output": "ok"}],
        }
    yield {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]}


def anthropic(calls):
    yield {"role": "user", "content": QUESTION}
    hosted = []
    for n, (name, arguments) in enumerate(calls):
        call, result = (
            {"id": f"c{n}", "name": name, "input": arguments},
            {"tool_use_id": f"c{n}", "content": "ok"},
        )
        if n == len(calls) - 1:
            hosted = [
                {"type": "server_tool_use", **call},
                {"type": "web_search_tool_result", **result},
            ]
        else:
            yield {"role": "assistant", "content": [{"type": "tool_use", **call}]}
            yield {"role": "user", "content": [{"type": "tool_result", **result}]}
    words = [
        {"type": "text", "text": ANSWER[:3]},
        {"type": "text", "text": ANSWER[3:], "citations": []},
    ]
    yield {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": THOUGHT}, *hosted, *words],
    }


def agent_framework(calls):
    def message(role, *contents):
        return {"type": "message", "role": role, "contents": list(contents)}

    yield message("user", {"type": "text", "text": QUESTION})
    for n, (name, arguments) in enumerate(calls):
        call = {
            "type": "function_call",
            "call_id": f"c{n}",
            "name": name,
            "arguments": json.dumps(arguments),
        }
        yield message(
            "assistant",
            call,
            *[{"type": "function_approval_request", "id": "a", "function_call": call}] * (n % 2),
        )
        yield message("tool", {"type": "function_result", "call_id": f"c{n}", "result": "ok"})
    yield message(
        "assistant", {"type": "text_reasoning", "text": THOUGHT}, {"type": "text", "text": ANSWER}
    )


def langchain(calls):
    yield {"type": "human", "content": QUESTION}
    for n, (name, arguments) in enumerate(calls):
        key = "invalid_tool_calls" if n % 2 else "tool_calls"
        yield {"type": "ai", "content": "", key: [{"id": f"c{n}", "name": name, "args": arguments}]}
        yield {"type": "tool", "tool_call_id": f"c{n}", "content": "ok"}
    yield {"type": "ai", "content": [{"type": "reasoning", "reasoning": THOUGHT}, ANSWER]}


def langchain_dicts(calls):
    return ({"type": each["type"], "data": each} for each in langchain(calls))


def langchain_dumps(calls):
    classes = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}
    for each in langchain(calls):
        yield {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain", classes[each["type"]]],
            "kwargs": each,
        }


def pydantic_ai(calls):
    def message(kind, *parts):
        return {"kind": kind, "parts": list(parts), "timestamp": "2027-01-04T17:50:37Z"}

    yield message("request", {"part_kind": "user-prompt", "content": QUESTION})
    for n, (name, arguments) in enumerate(calls):
        about = {"tool_name": name, "tool_call_id": f"c{n}"}
        yield message(
            "response", {"part_kind": "tool-call", "args": json.dumps(arguments), **about}
        )
        yield message(
            "request",
            {"part_kind": "retry-prompt" if n % 2 else "tool-return", "content": "ok", **about},
        )
    yield message(
        "response",
        {"part_kind": "thinking", "content": THOUGHT},
        {"part_kind": "text", "content": ANSWER},
    )


def opentelemetry(calls):
    yield {"role": "user", "parts": [{"type": "text", "content": QUESTION}]}
    for n, (name, arguments) in enumerate(calls):
        kind, key = ("server_tool_call",) * 2 if n % 2 else ("tool_call", "arguments")
        held = f"{kind}_response" if n % 2 else "response"
        yield {
            "role": "assistant",
            "parts": [{"type": kind, "id": f"c{n}", "name": name, key: arguments}],
        }
        yield {"role": "tool", "parts": [{"type": f"{kind}_response", "id": f"c{n}", held: "ok"}]}
    parts = [{"type": "reasoning", "content": THOUGHT}, {"type": "text", "content": ANSWER}]
    yield {"role": "assistant", "parts": parts, "finish_reason": "stop"}


def semantic_kernel(calls):
    yield {"role": "user", "items": [{"content_type": "text", "text": QUESTION}]}
    for n, (name, arguments) in enumerate(calls):
        about = {
            "id": f"c{n}",
            "name": f"desk-{name}",
            "function_name": name,
            "plugin_name": "desk",
        }
        yield {
            "role": "assistant",
            "items": [
                {"content_type": "function_call", "arguments": json.dumps(arguments), **about}
            ],
        }
        yield {
            "role": "tool",
            "items": [{"content_type": "function_result", "result": "ok", **about}],
        }
    yield {
        "role": "assistant",
        "items": [
            {"content_type": "reasoning", "text": THOUGHT},
            {"content_type": "text", "text": ANSWER},
        ],
    }


def semantic_kernel_dotnet(calls):
    def message(role, kind, **fields):
        return {"Role": {"Label": role}, "Items": [{"$type": f"{kind}Content", **fields}]}

    yield message("user", "Text", Text=QUESTION)
    for n, (name, arguments) in enumerate(calls):
        yield message(
            "assistant",
            "FunctionCall",
            Id=f"c{n}",
            PluginName="desk",
            FunctionName=name,
            Arguments=arguments,
        )
        yield message("tool", "FunctionResult", CallId=f"c{n}", FunctionName=name, Result="ok")
    yield message("Assistant", "Text", Text=ANSWER)


def gemini(calls):
    yield {"role": "user", "parts": [{"text": QUESTION}]}
    for n, (name, arguments) in enumerate(calls):
        call, result = (
            ("functionCall", "functionResponse")
            if n % 2
            else ("function_call", "function_response")
        )
        yield {"role": "model", "parts": [{call: {"name": name, "args": arguments}, "text": None}]}
        yield {"role": "user", "parts": [{result: {"name": name, "response": "ok"}}]}
    yield {"role": "model", "parts": [{"text": THOUGHT, "thought": True}, {"text": ANSWER}]}


def bedrock(calls):
    yield {"role": "user", "content": [{"text": QUESTION}, {"cachePoint": {"type": "default"}}]}
    for n, (name, arguments) in enumerate(calls):
        yield {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": f"c{n}", "name": name, "input": arguments}}],
        }
        yield {"role": "user", "content": [{"toolResult": {"toolUseId": f"c{n}", "content": "ok"}}]}
    cited = {"citationsContent": {"content": [{"text": ANSWER[3:]}], "citations": []}}
    yield {
        "role": "assistant",
        "content": [
            {"reasoningContent": {"reasoningText": {"text": THOUGHT}}},
            {"text": ANSWER[:3]},
            cited,
        ],
    }


FORMS = {
    each.__name__: each
    for each in (chat, responses, foundry, anthropic, agent_framework, langchain, langchain_dicts, langchain_dumps, pydantic_ai, opentelemetry, semantic_kernel, semantic_kernel_dotnet, gemini, bedrock)
}  # fmt: skip
