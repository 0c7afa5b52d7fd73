"""`evalreg serve`, driven by a script that knows only the SDK."""

import json
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import openai
import pytest
import requests
from azure.ai.projects import AIProjectClient
from azure.core.credentials import AccessToken
from azure.core.exceptions import ResourceExistsError, ResourceNotFoundError
from azure.core.pipeline.policies import HeadersPolicy

from evalreg.foundry.project import Project
from support.manual import blocks
from support.repository import CHECKOUT
from support.service import scripted_server


def sdk(endpoint, token):
    credential = SimpleNamespace(get_token=lambda *_, **__: AccessToken(token, 2**40))
    bearer = HeadersPolicy({"Authorization": f"Bearer {token}"})
    return AIProjectClient(endpoint, credential, authentication_policy=bearer)


def publish_and_run(project):
    """Return the status and scores of a run that is made with nothing but the SDK."""
    definition = {
        "type": "code",
        "code_text": "def grade(sample, item):\n    return float(len(item['response']) < 20)\n",
        "metrics": {"result": {"type": "continuous", "min_value": 0, "max_value": 1}},
    }

    with project, project.get_openai_client() as client:
        version = project.evaluators.create_version(
            "brevity",
            {"definition": definition, "categories": ["quality"]},
            headers={"Foundry-Features": "Evaluations=V1Preview"},
        )
        criterion = {
            "type": "azure_ai_evaluator",
            "name": "brevity",
            "evaluator_name": version.name,
            "evaluator_version": version.version,
        }
        evaluation = client.evals.create(
            data_source_config={"type": "custom", "item_schema": {"type": "object"}},
            testing_criteria=[criterion],
        )
        rows = [{"item": {"response": "word " * count}} for count in range(25)]
        run = client.evals.runs.create(
            evaluation.id,
            data_source={"type": "jsonl", "source": {"type": "file_content", "content": rows}},
        )
        while run.status in ("queued", "in_progress"):
            time.sleep(0.1)
            run = client.evals.runs.retrieve(run.id, eval_id=evaluation.id)
        items = client.evals.runs.output_items.list(run.id, eval_id=evaluation.id)
        return run.status, [item.results[0].score for item in items]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_manuals_script_with_only_the_sdk_runs_an_evaluator(repo, monkeypatch, capsys):
    api_script, sdk_script = blocks(CHECKOUT / "docs/foundry.md", "python")
    command = [sys.executable, "-m", "evalreg", "serve", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            served = json.loads(server.stdout.readline())
            monkeypatch.setenv("AZURE_AI_PROJECT_ENDPOINT", served["endpoint"])
            monkeypatch.setenv("EVALREG_TOKEN", served["token"])
            scope = {}
            exec(sdk_script, scope)
            assert publish_and_run(scope["project"]) == ("completed", [1.0] * 4 + [0.0] * 21)
            assert "brevity" in repo.run("pin", "brevity", "--env", "local").stdout
        finally:
            server.terminate()

    assert server.returncode == 0 or sys.platform == "win32"
    exec(api_script, {})
    assert capsys.readouterr().out.startswith("http://127.0.0.1:")


def test_serve_takes_its_token_port_and_faults_and_stops_on_ctrl_c(repo, monkeypatch):
    with scripted_server(None) as free:
        endpoint = f"{free.url}/api/projects/local"
    monkeypatch.setenv("EVALREG_TOKEN", "mine")
    timings = []

    def use_then_interrupt(_message):
        with Project(endpoint, "mine") as project:
            project.catalog.newest()
            timings.append(project.timing)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("evalreg.cli.output.say", use_then_interrupt)
    ran = repo.run("serve", "--port", free.port, "--overwrite-window", 8, "--listing-lag", 1.4)

    assert ran.stdout == f"AZURE_AI_PROJECT_ENDPOINT={endpoint}\nEVALREG_TOKEN=mine\n"
    assert [(each.overwrite_window, each.listing_lag) for each in timings] == [(8, 1.4)]


def test_the_sdks_own_upload_works_once_for_a_version(emulator, repo):
    path = str(repo.write("rows.jsonl", [{"x": 1}]))
    with sdk(emulator.endpoint, emulator.token) as client:
        dataset = client.datasets.upload_file(name="rows", version="1", file_path=path)
        with pytest.raises(ResourceExistsError):
            client.datasets.upload_file(name="rows", version="1", file_path=path)
        grant = client.datasets.get_credentials("rows", "1").blob_reference.credential.sas_uri
        signed = f"{dataset.data_uri}?{grant.partition('?')[2]}"

    assert requests.get(signed, timeout=20).json() == {"x": 1}
    assert requests.get(signed.replace("rows.jsonl", "other"), timeout=20).status_code == 404
    assert requests.get(dataset.data_uri, timeout=20).status_code == 403
    assert requests.put(signed, b"{}", timeout=20).status_code == 403


def test_a_dataset_needs_a_plain_name_and_a_whole_file(http):
    assert http("POST", "/datasets/a.b/versions/1/startPendingUpload").status_code == 400
    grant = http("POST", "/datasets/a/versions/1/startPendingUpload").json()["blobReference"]
    url = grant["credential"]["sasUri"].replace("?", "/file?comp=blocklist&")

    assert "InvalidBlockList" in requests.put(url, "<Latest>YQ==</Latest>", timeout=20).text
    record = {"dataUri": f"{grant['blobUri']}/file", "type": "uri_file"}
    assert "names no file" in http("PATCH", "/datasets/a/versions/1", json=record).text


def test_stand_ins_answer_as_agents_and_as_models(emulator, repo):
    repo.write("app.py", "def reply(messages):\n    return messages[-1]['content'].split()[1]\n")
    emulator.agents["helper"] = "app.py:reply"
    parts = [{"role": "user", "content": [{"type": "input_text", "text": "say parts"}]}]
    reference = {"agent_reference": {"type": "agent_reference", "name": "helper"}}

    with (
        sdk(emulator.endpoint, emulator.token) as client,
        client.get_openai_client(max_retries=0) as api,
    ):
        assert api.responses.create(input=parts, extra_body=reference).output_text == "parts"
        chat = api.chat.completions.create(
            model="helper", messages=[{"role": "user", "content": "say chat"}]
        )
        assert chat.choices[0].message.content == "chat"
        with client.get_openai_client(agent_name="helper") as agent:
            assert agent.responses.create(input="say own").output_text == "own"

        with pytest.raises(openai.InternalServerError, match="IndexError"):
            api.responses.create(model="helper", input="crash")
        with pytest.raises(openai.BadRequestError, match="needs a Foundry project"):
            api.responses.create(model="helper", input="say", stream=True)
        assert client.deployments.get("helper").name == "helper"
        with pytest.raises(ResourceNotFoundError, match=r"\[emulator.agents\]"):
            client.deployments.get("other")


@pytest.mark.parametrize("share", ["nan", "-0.1", "18"])
def test_a_share_must_be_from_0_to_1(repo, share):
    assert "from 0 to 1" in repo.run("serve", "--failure-rate", share, status=2).stderr


def test_the_configuration_says_which_stand_ins_are_hosted(repo):
    from evalreg import Workspace
    from evalreg.foundry.project import Project

    tables = '[emulator.agents]\nown = "a.py:f"\n[emulator.hosted]\nown = ["invocations"]\n'
    repo.write("evalreg.toml", tables)
    with Workspace.open() as workspace:
        emulator = workspace.serve()
        with Project(emulator.endpoint, emulator.token) as project:
            assert project.agents.get("own").protocols == ("invocations",)
