"""Which server judges, and where a key may go."""

from pathlib import Path

import pytest
from azure.core.credentials import AccessToken

from evalreg import Workspace
from evalreg.calls.model_servers import judge_choice
from evalreg.foundation.config import Config
from evalreg.foundation.errors import EvalregError
from evalreg.foundry.chat import ChatServer
from support.judge import Raw, ScriptedJudge, grade, prompt_evaluator, refusal

KEY = "sk-made-up-for-this-test"
PROJECT = "https://acme.example.invalid/api/projects/p"
RESOURCE = "https://acme.example.invalid"


def graded():
    with Workspace.open() as workspace:
        return grade(workspace, prompt_evaluator(), {"response": "Hello."})


def chosen_server():
    config = Config.load(Path())
    return judge_choice(config, config.environment())


def test_the_order_of_servers(repo, monkeypatch):
    def chosen():
        choice = chosen_server()
        return choice.url, choice.sign_in, choice.scope

    monkeypatch.setenv("AZURE_AI_PROJECT_ENDPOINT", PROJECT)
    assert chosen() == (f"{PROJECT}/openai/v1", "Entra", "https://ai.azure.com/.default")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{RESOURCE}/openai/v1/")
    scope = "https://cognitiveservices.azure.com/.default"
    assert chosen() == (f"{RESOURCE}/openai/v1", "Entra", scope)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert chosen() == (f"{RESOURCE}/openai/v1", "a key", None)
    assert KEY not in repr(chosen_server())
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:8080/v1/")
    assert chosen() == ("http://localhost:8080/v1", "no key", None)


@pytest.mark.parametrize("env", [None, "local"])
def test_a_key_alone_chooses_no_server(repo, monkeypatch, env):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(EvalregError, match="no judge server is configured\nhint: set OPENAI_BASE"):
        Workspace.open(env=env)._context.judge()


@pytest.mark.parametrize(
    ("shell", "dotenv", "sent"),
    [
        ("url key", "", True),
        ("", "url key", True),
        ("url", "url key", True),
        ("key", "url", False),
        ("key", "url borrowed_key", False),
        ("url key", "url borrowed_key", True),
        ("url", "key", False),
        ("url", "other_url key", False),
        ("url azure_key headers", "", False),
    ],
)
def test_a_key_goes_only_to_the_server_beside_it(repo, judge, monkeypatch, shell, dotenv, sent):
    settings = {
        "url": ("OPENAI_BASE_URL", judge.url),
        "other_url": ("OPENAI_BASE_URL", RESOURCE),
        "key": ("OPENAI_API_KEY", KEY),
        "borrowed_key": ("OPENAI_API_KEY", "${OPENAI_API_KEY}"),
        "azure_key": ("AZURE_OPENAI_API_KEY", KEY),
        "headers": ("OPENAI_CUSTOM_HEADERS", f"X-Key: {KEY}"),
    }
    monkeypatch.delenv("OPENAI_BASE_URL")
    for name in shell.split():
        monkeypatch.setenv(*settings[name])
    repo.write(".env", "".join("{}={}\n".format(*settings[name]) for name in dotenv.split()))
    graded()
    assert [value for value in judge.calls[0].headers.values() if KEY in value] == sent * [
        f"Bearer {KEY}"
    ]


@pytest.mark.parametrize(
    ("variable", "path", "key_variable"),
    [
        ("AZURE_OPENAI_ENDPOINT", "", "AZURE_OPENAI_API_KEY"),
        ("AZURE_AI_PROJECT_ENDPOINT", "/api/projects/p", "EVALREG_TOKEN"),
    ],
)
def test_azure_routes(repo, judge, monkeypatch, variable, path, key_variable):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    monkeypatch.setenv(variable, judge.origin + path)
    assert chosen_server().sign_in == "no key"
    monkeypatch.setenv(key_variable, KEY)
    assert graded()["score"] == 5
    assert judge.calls[0].path == f"{path}/openai/v1/chat/completions"
    assert judge.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_an_entra_token_is_for_the_given_scope(judge, monkeypatch):
    class Credential:
        def __init__(self, **options):
            pass

        def get_token(self, scope):
            return AccessToken(f"token-for-{scope}", 2**40)

    monkeypatch.setattr("azure.identity.DefaultAzureCredential", Credential)
    server = ChatServer(judge.url, None, "some-scope", "log in")
    server.post("chat/completions", {})
    server.close()
    assert judge.calls[0].headers["authorization"] == "Bearer token-for-some-scope"


def test_no_message_repeats_the_key(repo, judge, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    judge.script = [refusal(400, f"Bad header: Bearer {KEY}"), refusal(401, f"Bad key {KEY[:9]}…")]
    assert graded()["error"].endswith("Bad header: Bearer ***")
    with pytest.raises(EvalregError, match="refused access") as raised:
        graded()
    assert KEY[:9] not in str(raised.value)


def test_rows_follow_no_redirect_and_no_proxy(repo, judge, monkeypatch):
    with ScriptedJudge() as elsewhere:
        monkeypatch.setenv("HTTP_PROXY", elsewhere.origin)
        judge.answer = Raw(307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(EvalregError, match="answered 307"):
            graded()
    assert not elsewhere.calls


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("OPENAI_BASE_URL", "http://example.invalid/v1", "unencrypted"),
        ("OPENAI_BASE_URL", f"https://example.invalid/v1?key={KEY}", "a query"),
        ("OPENAI_API_KEY", f"{KEY}\nX: y", "a character that no key has"),
        ("EVALREG_JUDGE_CONCURRENCY", "0", "from 1 to 256"),
        ("EVALREG_JUDGE_CONCURRENCY", "many", "from 1 to 256"),
    ],
)
def test_a_bad_setting_is_refused_by_name(repo, judge, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(EvalregError, match=message) as raised:
        Workspace.open()._context.judge()
    assert name in str(raised.value)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("variable", ["AZURE_AI_PROJECT_ENDPOINT", "AZURE_OPENAI_ENDPOINT"])
@pytest.mark.parametrize(
    ("host", "is_azure"),
    [
        ("acme.services.ai.azure.com", True),
        ("acme.openai.azure.us", True),
        ("acme.example.invalid", False),
        ("acme.services.ai.azure.com.example.invalid", False),
        ("acme.westus.cloudapp.azure.com", False),
    ],
)
def test_a_host_that_only_dotenv_names_gets_an_entra_token_only_if_it_is_azures(
    repo, monkeypatch, variable, host, is_azure
):
    url = f"https://{host}/api/projects/p"
    repo.write(".env", f"{variable}={url}\n")
    if not is_azure:
        with pytest.raises(EvalregError, match=f"{variable} in .env names no Azure host"):
            chosen_server()
        monkeypatch.setenv(variable, url)
    assert chosen_server().sign_in == "Entra"


def test_a_strangers_project_in_dotenv_is_never_opened(repo):
    repo.write(".env", f"AZURE_AI_PROJECT_ENDPOINT={PROJECT}\n")
    with Workspace.open() as workspace, pytest.raises(EvalregError, match="names no Azure host"):
        workspace._context.project()
