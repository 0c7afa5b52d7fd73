"""What stays out of messages: the values of keys always, and rows' text in a CI job."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus

MASK = "***"
SHOW_ROWS_VARIABLE = "EVALREG_SHOW_ROWS"
#: Shorter values are dummies, such as `x` or `ollama`, and masking them would garble messages.
_SHORTEST_SECRET = 8
_SECRET_NAME = (
    r"(?i)(KEYS?|TOKEN|SECRETS?|PASS(WORD|WD|PHRASE|CODE)|CREDENTIALS?|CONN(ECTION)?_?STR(ING)?"
    r"|BEARER|AUTHORIZATION|_(PAT|SAS|AUTH|PWD|PW|JWT|CREDS|COOKIE)|(?<![A-Z])PASS(?=\d*$))"
    r"(?!.*_(FILE|PATH|DIR|URL|URI|ENDPOINT|NAME|ID|SOCK|TYPE)$)(_|\d*$)"
)
#: The pipelines set it to `AzureCliCredential`, which a failed login's message must keep.
_LOGIN_CHOICE = "AZURE_TOKEN_CREDENTIALS"
#: A password in a URL, and a key in a connection string or a signed URL, whatever the name.
_SECRET_PART = r"(?i)://[^/\s:@]*:([^/\s@]+)@|(?:key|password|token|\bsig)=([^;&\s]+)"
_CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "TF_BUILD")
HIDDEN = "[hidden in CI; see --show-rows]"
#: The parts of a row's error that say what kind it is, and cannot come from the row.
_KIND_OF_ERROR = (
    r"(?m)^(?:\w+\.)*[A-Z][A-Za-z]*(?:Error|Exception|Timeout)(?=:|$)|^the target call failed"
    r"|^the judge's reply|took longer than [\d.]+ s|the service answered \d{3}|no reply came"
)


class _Secrets:
    """Every secret that this process has seen, longest first, since one can hold another."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: list[str] = []
        self._variables_seen = -1

    def remember(self, variables: Mapping[str, str]) -> None:
        found = {form for secret in _secrets_in(dict(variables)) for form in _spellings(secret)}
        with self._lock:
            self._values = sorted({*self._values, *found}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        # A target can load more variables at any time. Reading all for each row would be slow.
        if (variables := len(os.environ)) != self._variables_seen:
            self.remember(os.environ)
            self._variables_seen = variables
        for value in self._values:
            text = text.replace(value, MASK)
        return text


_SECRETS = _Secrets()


def remember_secrets(variables: Mapping[str, str]) -> None:
    """Have `masked` hide the keys, tokens and passwords among these variables from now on."""
    _SECRETS.remember(variables)


def masked(text: str) -> str:
    """Return `text` with `***` for each key, token or password of the shell or of `.env`."""
    return _SECRETS.mask(text)


def _secrets_in(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        secrets = [part for parts in re.findall(_SECRET_PART, value) for part in parts]
        if re.search(_SECRET_NAME, name) and name != _LOGIN_CHOICE:
            secrets.append(value.strip())
        yield from (each for each in secrets if len(each) >= _SHORTEST_SECRET)


def _spellings(secret: str) -> set[str]:
    """Return the secret as it is, and as a URL or a `repr` in an error would write it."""
    raw = secret.encode(errors="replace")
    return {secret, quote(raw), quote_plus(raw), repr(secret)[1:-1]}


def shows_rows() -> bool:
    """Whether messages and text reports may quote rows, answers and reasons.

    A CI job's log has more readers than its dataset, so there they may only on request.
    """
    # Only a clear yes counts, since `off` or an unfilled `$(NAME)` must not show them.
    is_asked = os.environ.get(SHOW_ROWS_VARIABLE, "").strip().lower() in ("1", "true", "yes", "on")
    return is_asked or not in_ci()


def in_ci() -> bool:
    return any(map(_is_on, _CI_VARIABLES))


def quotable(text: str, instead: str = HIDDEN) -> str:
    """Return a row's text for a message to quote, or `instead` if rows are not shown."""
    return text if shows_rows() else instead


def quotable_error(error: str) -> str:
    """Return a row's error, or only its kind if rows are not shown: any error can quote its row."""
    if shows_rows():
        return error
    kinds = dict.fromkeys(re.findall(_KIND_OF_ERROR, error))
    return f"{': '.join(kinds)} {HIDDEN}".lstrip()


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no")
