"""Renewing a login, with a stand-in for the credential."""

import time

import pytest
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError

from evalreg.foundation.endpoints import entra_scope
from evalreg.foundation.errors import ServiceError
from evalreg.foundry.login import AzureLogin
from support.service import log_in


def login_that_gets(monkeypatch, *outcomes):
    remaining = list(outcomes)

    def fetch():
        if isinstance(outcome := remaining.pop(0), str):
            raise ClientAuthenticationError(f"Failed.\n\tAzureCliCredential: {outcome}")
        return outcome

    log_in(monkeypatch, fetch)
    return AzureLogin("scope")


def test_a_token_that_cannot_be_renewed_is_used_to_its_end(monkeypatch):
    now = time.time()
    login = login_that_gets(monkeypatch, AccessToken("old", int(now) + 110), "AADSTS700024: late")
    assert [login.get_token().token for _ in range(3)] == ["old"] * 3
    monkeypatch.setattr(time, "time", lambda: now + 110)
    with pytest.raises(ServiceError, match=r"log in again in a new step.*--attach"):
        login.get_token()


def test_a_slow_azure_cli_is_asked_again(monkeypatch):
    slow = "Failed to invoke the Azure CLI"
    assert login_that_gets(monkeypatch, slow, AccessToken("new", 2**40)).get_token().token == "new"
    with pytest.raises(ServiceError, match="the Azure CLI did not answer"):
        login_that_gets(monkeypatch, slow, slow).get_token()


def test_azure_government_has_its_own_scopes():
    assert (
        entra_scope("https://a.services.ai.azure.us/api/projects/p")
        == "https://ai.azure.us/.default"
    )
    scope = entra_scope("https://a.openai.azure.us", "cognitiveservices")
    assert scope == "https://cognitiveservices.azure.us/.default"
