"""Scores the share of the row's `required_tools` that the agent called, in any order."""


def grade(sample: dict, item: dict) -> float:
    required = set(item["required_tools"])
    missing = required - {call["name"] for call in item["tool_calls"]}
    if missing:
        print(f"never called: {', '.join(sorted(missing))}")
    return 1 - len(missing) / len(required) if required else 1.0
