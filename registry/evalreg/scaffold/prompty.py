"""The folder of a prompt evaluator, from a `.prompty` file."""

import json
import re
import tomllib
from collections import Counter
from pathlib import Path

import tomli_w
import yaml

from evalreg.foundation.definition import Json
from evalreg.foundation.files import read_text, refuse
from evalreg.scaffold.writing import starter
from evalreg.source.folder import SCHEMA_FILE, SETTINGS_FILE

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*\n", re.DOTALL | re.MULTILINE)
_ROLE = re.compile(r"^[ \t]*#?[ \t]*(system|user|assistant|developer):[ \t]*\n", re.I | re.M)
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")
_LOGIC = re.compile(r"\{%.*?%\}|\{\{(?!\s*[A-Za-z_]\w*\s*\}\})\s*[A-Za-z_].*?\}\}")
_NUMBER = r"(\d{1,3}(?:\.\d)?)"
_RANGE = re.compile(
    rf"\b(?:between {_NUMBER} and|{_NUMBER}(?: \([^)\n]*\))?(?: to|\s?[-\u2013]|(?<=0) or))"
    rf"\s?{_NUMBER}\b(?![-\u2013]| (?:sentences|words))",
    re.IGNORECASE,
)
_SCORE_WORD = re.compile(r"\b(?:scor|rat(?:e|ing)|scale|stars?\b|result|grade)", re.IGNORECASE)
_EITHER = re.compile(r"\b0 (?:for|if|=) .*\b1 (?:for|if|=) |\b1 (?:for|if|=) .*\b0 (?:for|if|=) ")
_LOWER_IS_BETTER = re.compile(
    r"\b(lower(?: \w+)? (?:is|are|means?) better|higher(?: \w+)? (?:is|are|means?) worse)", re.I
)
#: How far from such a word a range may stand. Examples have ranges of their own.
_NEAR = 120
_TOPS = (1, 3, 4, 5, 7, 10, 100)
_JSON_TYPES = {"int": "number", "double": "number", "float": "number", "integer": "number"} | {
    "number": "number",
    "bool": "boolean",
    "boolean": "boolean",
}


def prompty_folder(path: Path) -> tuple[dict[str, str], str]:
    """Return the folder's files, and what its author should check."""
    text = read_text(path)
    head = _FRONT_MATTER.match(text)
    facts = _front_matter(head[1], path) if head else {}
    start = head.end() if head else 0
    body = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text[start:])
    if logic := _LOGIC.search(body):
        line = (text[:start] + body[: logic.start()]).count("\n") + 1
        message = f"has `{logic[0]}`, and Foundry fills only plain placeholders"
        refuse("E414", message, "write each input as `{{name}}`, with no logic", path, line)
    # The service sends one message. An example's reply would lose its meaning with no label.
    has_examples = "assistant" in map(str.lower, _ROLE.findall(body))
    prompt = (body if has_examples else _ROLE.sub("", body)).strip()
    inputs = facts["inputs"] if isinstance(facts.get("inputs"), dict) else {}
    columns = {name: _column(inputs.get(name)) for name in _PLACEHOLDER.findall(prompt)}
    metric, how = _metric(prompt)
    settings = {
        "description": str(facts.get("description") or "").strip(),
        "threshold": metric.pop("threshold"),
        "metrics": {"result": metric},
    }
    closing = (
        'Whatever form of reply is asked for above, reply with one JSON object: "reason", a'
        f' sentence or two, and "result", your score {_words(metric)}.'
    )
    schema = {"type": "object", "properties": columns, "required": list(columns)}
    # The starter says which parameters let other tools use a prompt evaluator.
    parameters = tomllib.loads(starter("prompt")[SETTINGS_FILE])["init_parameters"]
    files = {
        "prompt.md": f"{prompt}\n\n{closing}\n",
        SCHEMA_FILE: json.dumps(schema, indent=2) + "\n",
        SETTINGS_FILE: tomli_w.dumps(settings | {"init_parameters": parameters}),
    }
    scale = f"the score is {_words(metric)} ({how}), and passes from {settings['threshold']} up"
    return files, f"check {SETTINGS_FILE}: {scale}"


def _front_matter(text: str, path: Path) -> Json:
    try:
        facts = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        message = f"has front matter that is not valid YAML: {getattr(error, 'problem', error)}"
        refuse("E004", message, "fix the syntax", path, mark and mark.line + 2)
    return facts if isinstance(facts, dict) else {}


def _column(declared: object) -> Json:
    kind = str(declared.get("type", "string")) if isinstance(declared, dict) else "string"
    if kind in ("list", "array", "dict", "object"):
        return {"type": ["string", "array", "object"]}
    return {"type": _JSON_TYPES.get(kind, "string")}


def _metric(prompt: str) -> tuple[Json, str]:
    """Return the scale that the prompt names most often, with a threshold at its middle."""
    about_score = "\n".join(
        line[max(word.start() - _NEAR, 0) : word.end() + _NEAR]
        for line in prompt.splitlines()
        if (word := _SCORE_WORD.search(line))
    )
    ranges = Counter(
        (between or low, high)
        for between, low, high in _RANGE.findall(about_score)
        if float(between or low) in (0, 1) and float(between or low) < float(high) in _TOPS
    )
    numbers = set(re.findall(r"\b\d+(?:\.\d+)?\b", about_score))
    is_either = bool(_EITHER.search(about_score)) or "5" not in numbers
    is_binary = not ranges and {"0", "1"} <= numbers and is_either
    low, high = map(float, ranges.most_common(1)[0][0] if ranges else (1, 5))
    low, high = (0, 1) if is_binary else (low, high)
    is_share = (low, high) == (0, 1) and not is_binary and "0 or 1" not in prompt
    middle = (low + high) / 2
    metric = {
        "type": "continuous" if is_share else "ordinal",
        "min_value": int(low),
        "max_value": int(high),
        "threshold": middle if is_share else int(middle + 0.5),
    }
    if _LOWER_IS_BETTER.search(prompt):
        # The service would pass the worst scores, so validation asks for the scale to be turned.
        metric["desirable_direction"] = "decrease"
    return metric, "as the prompt seems to say" if ranges or is_binary else "by default"


def _words(metric: Json) -> str:
    return f"from {metric['min_value']} to {metric['max_value']}"
