"""The settings under which a lone class or function gives the verdict that its own file would."""

import ast
import re
import tomllib
from collections.abc import Iterator

import tomli_w

from evalreg.foundation.definition import Json
from evalreg.foundation.files import refuse
from evalreg.source.helpers import Program
from evalreg.source.modules import Module, last_name

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_VERDICT = re.compile(r"(\w+_)?(pass|passed|passing|success)")
_HARM = "toxic|harmful|unsafe|offensive|biased|flagged|profanity|pii|hallucinat(ed|ion)|leak(ed)?"
#: A name for which true is bad. With a name for a score, such as `hallucination`, it may be either.
_TRUE_IS_BAD = re.compile(rf"(is|has|contains)_({_HARM})|({_HARM})_(detected|found)|flagged")


def class_settings(program: Program, name: str, module: Module, call: _Function) -> Json:
    """Return `[class]`, and any `threshold` that the code names. `call` is what gets the row."""
    entries = dict(_returned_entries(module, call))
    table: Json = {"name": name}
    if arguments := _arguments(*program.definition(program.entry, name) or (module, None)):
        table["arguments"] = arguments
    if (score := _score_key(entries)) is not None:
        table["score"] = score
    if _TRUE_IS_BAD.fullmatch(score or name):
        return {"class": table | {"invert": True}}
    limit = next((value for key, value in entries.items() if key.endswith("threshold")), None)
    is_verdict = score is not None and _VERDICT.fullmatch(score)
    threshold = _number_in(module, limit, arguments) if limit and not is_verdict else None
    return ({} if threshold is None else {"threshold": threshold}) | {"class": table}


def _arguments(module: Module, defined: ast.AST | None) -> Json:
    """Return the arguments of the instance that a class's file makes. Its defaults may pass all."""
    if not isinstance(defined, ast.ClassDef):
        return {}
    made = [
        each
        for each in module.scopes.all(ast.Call)
        if last_name(each.func) == defined.name and module.scopes.around(each) is module.scopes.top
    ]
    if not any(each.args or each.keywords for each in made):
        return {}
    if len(made) > 1 or (arguments := _plain_keywords(made[0])) is None:
        message = f"`{defined.name}` is given arguments that cannot be read from the code's text"
        hint = "give them by name as plain values, or write `def grade(sample, item):` to call it"
        refuse("E310", message, hint, module.path, made[0].lineno)
    return arguments


def _plain_keywords(call: ast.Call) -> Json | None:
    """Return a call's arguments, if each has a name and a value that TOML can hold."""
    if call.args or not all(each.arg for each in call.keywords):
        return None
    try:
        given = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
        return tomllib.loads(tomli_w.dumps(given))
    except (ValueError, TypeError):
        return None


def _score_key(entries: dict[str, ast.expr]) -> str | None:
    """Return the key of the score, if the returned dict leaves no doubt. Else E310 asks for it."""
    keys = [key for key in entries if not any(word in key for word in ("reason", "explanation"))]
    for found in (
        keys,
        # Its own verdict holds its own threshold and direction.
        [key for key in keys if _VERDICT.fullmatch(key) and not _holds_text(entries[key])],
        [key for key in keys if key == "score"],
        [key for key in keys if "score" in key],
        [key for key in keys if isinstance(entries[key], ast.Compare)],
    ):
        if len(found) == 1:
            return found[0]
    return None


def _holds_text(value: ast.expr) -> bool:
    value = value.body if isinstance(value, ast.IfExp) else value
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


def _number_in(module: Module, value: ast.expr, arguments: Json) -> float | None:
    """Return the number that is written as `value`, or that its name is given."""
    name = (last_name(value) or "").lstrip("_")
    written = (value, *(each for given, each in _named_values(module) if given == name))
    values = (arguments.get(name), *(each.value for each in written if type(each) is ast.Constant))
    return next((each for each in values if isinstance(each, int | float)), None)


def _named_values(module: Module) -> Iterator[tuple[str | None, ast.expr | None]]:
    """Yield each parameter's default, and then each assignment."""
    for takes in module.scopes.all(ast.arguments):
        with_default = takes.args[len(takes.args) - len(takes.defaults) :]
        names = (each.arg for each in (*with_default, *takes.kwonlyargs))
        yield from zip(names, (*takes.defaults, *takes.kw_defaults), strict=False)
    for each in module.scopes.all(ast.Assign):
        yield (last_name(each.targets[0]) or "").lstrip("_"), each.value


def _returned_entries(module: Module, call: _Function) -> Iterator[tuple[str, ast.expr]]:
    scopes, scope = module.scopes, module.scopes.inside(call)
    for statement in (each for each in scopes.all(ast.Return) if scopes.around(each) is scope):
        value = statement.value
        if isinstance(value, ast.Name) and value.id in scope.bindings:
            value = getattr(scopes.parent[scope.bindings[value.id][0]], "value", None)
        if isinstance(value, ast.Dict):
            pairs = zip(value.keys, value.values, strict=True)
            yield from ((str(k.value), v) for k, v in pairs if isinstance(k, ast.Constant))
