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
from support.service import code, criterion, eval_payload, inline, scripted_server


def sdk(endpoint, token):
    credential = SimpleNamespace(get_token=lambda *_, **__: AccessToken(token, 2**40))
    bearer = HeadersPolicy({"Authorization": f"Bearer {token}"})
    return AIProjectClient(endpoint, credential, authentication_policy=bearer)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_script_with_only_the_sdk_runs_an_evaluator(repo):
    command = [sys.executable, "-m", "evalreg", "serve", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            with (
                sdk(**json.loads(server.stdout.readline())) as client,
                client.get_openai_client() as api,
            ):
                version = client.evaluators.create_version(
                    "score",
                    {"definition": code().body, "categories": ["quality"]},
                    headers={"Foundry-Features": "Evaluations=V1Preview"},
                )
                evaluation = api.evals.create(
                    **eval_payload(criterion() | {"evaluator_version": version.version})
                )
                run = api.evals.runs.create(
                    evaluation.id, data_source=inline({"x": n / 25} for n in range(25))
                )
                while run.status == "in_progress":
                    time.sleep(0.02)
                    run = api.evals.runs.retrieve(run.id, eval_id=evaluation.id)
                items = list(api.evals.runs.output_items.list(run.id, eval_id=evaluation.id))
                assert len(list(client.evaluators.list(limit=20))) == 51
            assert repo.run("pin", "score", "--env", "local").status == 0
        finally:
            server.terminate()

    assert (run.status, run.result_counts.passed) == ("completed", 12)
    assert [item.results[0].score for item in items] == [n / 25 for n in range(25)]
    assert server.returncode == 0 or sys.platform == "win32"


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
            api.responses.create(model="helper", input="say", conversation="conv_1")
        assert client.deployments.get("helper").name == "helper"
        with pytest.raises(ResourceNotFoundError, match=r"\[emulator.agents\]"):
            client.deployments.get("other")
