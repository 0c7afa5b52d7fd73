"""Reading one evaluator's folder into a definition, with every finding on the way."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from evalreg.foundation.definition import Definition, Details, Json
from evalreg.foundation.diagnostics import Diagnostic, Problem
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import Document, read_json, read_text, read_toml, refuse
from evalreg.foundation.schema_validation import conform
from evalreg.foundation.text import nearest, quoted
from evalreg.kinds import FOLDER_KINDS, Kind, define
from evalreg.source import cases, mistaken_schema, schema_checks, settings_checks
from evalreg.source.code import CodeFiles
from evalreg.source.modules import ENTRY_FILE
from evalreg.source.tree import Tree

SETTINGS_FILE = "evaluator.toml"
SCHEMA_FILE = "schema.json"


class Folder:
    """An evaluator's folder, with its definition and the findings about it.

    An obstacle is a finding that leaves nothing to upload. If there is one, `definition` is None.
    `ignore` silences any finding but an obstacle.
    """

    def __init__(self, tree: Tree, name: str) -> None:
        self.path = tree.path / name
        self.settings: Json = {}
        self.definition: Definition | None = None
        self._tree = tree
        self._obstacles: list[Diagnostic] = []
        self._findings: list[Diagnostic] = []
        self._toml = Document(self.path, "", {})
        self._schema = Document(self.path / SCHEMA_FILE, "", {})
        self._text = Document(self.path, "", None)
        with _collecting(self._obstacles):
            self._read()
        with _collecting(self._findings):
            if path := tree.find(self.path, cases.CASES_FILE):
                cases.read_file(path)
            self._findings += self._misnamed_files()

    def findings(self, more: Iterable[Diagnostic] = ()) -> list[Diagnostic]:
        ignored = self.settings.get("ignore", ())
        kept = [each for each in (*self._findings, *more) if each.code not in ignored]
        return [*self._obstacles, *kept]

    def _read(self) -> None:
        with _collecting(self._obstacles):
            self._read_settings()
        has_settings = not self._obstacles
        kind = self._kind()
        self._add(self._obstacles, settings_checks.obstacles(kind, self.settings))
        has_schema = self._read_schema(kind)
        text, code = self._read_text(kind)
        # Built even after an obstacle, so that one run lists everything that can be known.
        body = kind.body(self.settings, text, self._schema.data if has_schema else {})
        if any(each.path == self._toml.path for each in self._obstacles):
            body.pop("init_parameters", None)  # It may be no schema at all.
        details = _details(self.settings, kind.categories(body))
        draft = define(self.path.name, body, self.settings.get("levels"), details)
        if code:
            found = code.findings(draft.contract if has_schema else None)
            # Settings that cannot be read may name a class, which needs no `grade`.
            doubtful = "E301" if not has_settings and code.has_class else None
            self._add(self._findings, (each for each in found if each.code != doubtful))
        self._check_contract(kind, draft, has_schema)
        self.definition = None if self._obstacles else draft

    def _check_contract(self, kind: Kind, draft: Definition, has_schema: bool) -> None:
        problems = list(settings_checks.problems(draft))
        if has_schema or not kind.needs_schema_file:
            # One finding for a setting is enough, as for a threshold that breaks two rules.
            keys = {problem.key for problem in problems}
            problems += [p for p in kind.problems(draft.body, draft.contract) if p.key not in keys]
        self._add(self._findings, problems)
        if has_schema and not mistaken_schema.problem(self._schema.data):
            self._findings += map(self._schema.place, schema_checks.problems(draft.contract))

    def _read_settings(self) -> None:
        if path := self._tree.find(self.path, SETTINGS_FILE):
            self._toml = read_toml(path)
            self.settings = conform(self._toml, "evaluator")

    def _kind(self) -> Kind:
        files = self._tree.entries(self.path)
        kinds = [k for k in FOLDER_KINDS if k.text_file in files or k.table in self.settings]
        signs = [kind.text_file or f"[{kind.table}]" for kind in kinds or FOLDER_KINDS]
        if len(kinds) > 1:
            message = f"has {quoted(signs)}, which make different kinds of evaluator"
            refuse("E103", message, "keep one, and give the other a folder of its own", self.path)
        if not kinds and self._obstacles:
            # The table that gives the kind may stand in the settings that could not be read.
            raise InputError([])
        if not kinds:
            match = nearest(signs[0], files) or nearest(signs[1], files)
            hint = "add one, or start the folder's name with `_` if it is no evaluator"
            if match and match.endswith((".py", ".md")):
                hint = f"rename `{match}`?"
            refuse("E103", f"has none of {quoted(signs)}", hint, self.path)
        return kinds[0]

    def _read_schema(self, kind: Kind) -> bool:
        """Return whether there is a schema that can be used."""
        with _collecting(self._obstacles):
            path = self._tree.find(self.path, SCHEMA_FILE)
            if not kind.needs_schema_file:
                if path:
                    message = f"is not uploaded: the service gives a {kind.type} its schema"
                    self._findings.append(Diagnostic("W101", message, "remove it", path))
                return False
            if path is None:
                hint = 'add it, with the columns of a row; `{"type": "object"}` declares none'
                refuse("E103", f"has no `{SCHEMA_FILE}`", hint, self.path)
            self._schema = read_json(path)
            faults = schema_checks.invalidities(self._schema.data)
            if mistake := mistaken_schema.problem(self._schema.data):
                # If it is a valid schema, a published version may have it, and `ignore` must work.
                found = self._obstacles if faults else self._findings
                found.append(self._schema.place(mistake))
            else:
                self._obstacles += map(self._schema.place, faults)
            return not faults
        return False

    def _read_text(self, kind: Kind) -> tuple[str, CodeFiles | None]:
        """Return the text to upload and, if it is code that parses, its files."""
        text, code = "", None
        with _collecting(self._obstacles):
            if kind.text_file and (path := self._tree.find(self.path, kind.text_file)):
                text = read_text(path)
                self._text = Document(path, text, None)
                if kind.text_file == ENTRY_FILE:
                    code = CodeFiles(self._tree, path, text, self.settings)
                    self._add(self._obstacles, code.obstacles)
                    text = code.text or ""
        if self.settings.get("line_ends") == "crlf":
            text = text.replace("\n", "\r\n")
        return text, code

    def _misnamed_files(self) -> Iterator[Diagnostic]:
        """Yield each optional file whose name is misspelt, since its content would be ignored."""
        files = self._tree.entries(self.path)
        for wanted, suffixes in (
            (SETTINGS_FILE, (".toml", ".yaml", ".yml", ".txt")),
            (cases.CASES_FILE, (".jsonl", ".json", ".txt")),
        ):
            others = [name for name in files if name.lower().endswith(suffixes)]
            others = [name for name in others if name.lower().startswith(wanted[:4])]
            if wanted not in files and others and (match := nearest(wanted, others)):
                yield Diagnostic("W101", "is not read", f"rename it `{wanted}`", self.path / match)

    def _add(self, to: list[Diagnostic], found: Iterable[Diagnostic | Problem]) -> None:
        to += [each if isinstance(each, Diagnostic) else self._place(each) for each in found]

    def _place(self, problem: Problem) -> Diagnostic:
        """Place a problem whose key starts with a field of the body, or a key of the settings."""
        match problem.key:
            case ("data_schema", *rest):
                return self._schema.place(replace(problem, key=tuple(rest)))
            case ("prompt_text", *rest):
                before = self._text.text.partition(str(rest[0]))[0] if rest else ""
                return replace(self._text.place(problem), line=before.count("\n") + 1)
            case ("metrics", _, "threshold") if "threshold" in self.settings:
                problem = replace(problem, key=("threshold",))
        return self._toml.place(problem)


@contextmanager
def _collecting(findings: list[Diagnostic]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        findings += error.diagnostics


def _details(settings: Json, default_categories: tuple[str, ...]) -> Details:
    categories = tuple(settings.get("categories", default_categories))
    return Details(settings.get("display_name", ""), settings.get("description", ""), categories)
