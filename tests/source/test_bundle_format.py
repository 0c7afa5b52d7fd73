"""Each bundle format is frozen. If a test here fails, every user's digests would move."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evalreg.source.sandbox import refusals
from support.repository import GRADE, flat
from support.source import bundle, call, definition, write

GOLDEN = Path(__file__).with_name("golden")


def files_of(name):
    paths = (GOLDEN / name).rglob("*.txt")
    return {p.relative_to(GOLDEN / name).as_posix()[:-4]: p.read_bytes() for p in paths}


@pytest.mark.parametrize("name", ["helpers", "class"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.removesuffix(b"\n"),
    ],
    ids=["as is", "CRLF", "BOM", "no last line end"],
)
def test_the_bytes_of_a_bundle(repo, name, saved):
    code = bundle(repo, {file: saved(data) for file, data in files_of(name).items()})
    assert code.encode() == (GOLDEN / f"{name}.bundle.txt").read_bytes()
    assert call(code, {"response": "né à Paris"}) == 0.75


PLAIN = {"grade.py": None, "schema.json": flat(["response"], response="string")}
DIGESTS = {
    "cb2969c348da8e56bd9b7f451d3398eeeb400637e987bae25e2efbd9558c0583": {"grade.py": GRADE},
    "bcc9181deaf9a60bf2830dae6ee8a909c7b905ed49d0709939419352139adcc0": {
        "prompt.md": "Rate {{response}}.\n"
    },
    "94205a75c7f15f883794fd318043b64be02b0ff0c039b1ad34185eaeeeb7fdac": {
        "evaluator.toml": "[[rubric.dimensions]]\nid = 'a'\ndescription = 'A.'"
    },
    "1fbdb2bfafa6acd2dff535b1e875cc2324edebe901d4ee8997333cd677f84e94": {
        "evaluator.toml": "[endpoint]\nconnection_name = 'c'"
    },
}


@pytest.mark.parametrize(("digest", "files"), DIGESTS.items())
def test_the_digest_of_each_kinds_defaults(repo, digest, files):
    assert definition(repo, PLAIN | files).digest == f"sha256:{digest}"


def test_the_digest_of_format_2_with_its_defaults(repo):
    found = definition(repo, PLAIN | {"grade.py": GRADE, "evaluator.toml": "bundle = 2"})
    assert found.contract.required_parameters == []
    assert found.digest == (
        "sha256:d2d3716e5d6200c4984702a9fd4e4b9142d982d1eda8a63795195735c0c77dfe"
    )


def test_what_decides_no_score_moves_no_digest(repo):
    schema = flat(response="string", query="string")
    before = definition(repo, {"schema.json": schema})
    settings = (
        "display_name = 'D'\ndescription = 'd'\ncategories = ['safety']\nowner = 'o'\nbundle = 1"
    )
    reordered = dict(reversed(schema.items()))
    write(repo, {"schema.json": reordered, "evaluator.toml": settings, "unused.py": "X = 1"})
    after = definition(repo)
    assert after.digest == before.digest
    assert (after.details.display_name, after.details.categories) == ("D", ("safety",))


def test_verbatim_code_is_uploaded_untouched(repo):
    code = GRADE + "if __name__ == '__main__':\n    pass"
    assert bundle(repo, {"grade.py": code, "evaluator.toml": "verbatim = true"}) == code


def test_threads_can_check_bundles_at_once(repo):
    """A finalizer lets another thread in, and Python 3.11 then miscounts the depth of a parse."""

    class Litter:
        def __del__(self):
            time.sleep(0)

    def check(depth):
        if depth:
            return check(depth - 1)
        for litter in [Litter() for _ in range(20)]:
            litter.cycle = litter
        del litter
        return refusals(code)

    code = bundle(repo, {"evaluator.toml": "bundle = 2"})
    with ThreadPoolExecutor(4) as threads:
        assert not any(threads.map(check, range(12)))
