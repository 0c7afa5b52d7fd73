import sys

import pytest

from evalreg.calls import backoff


@pytest.fixture(autouse=True)
def quick_and_contained(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0.0001)
    monkeypatch.setattr(sys, "path", list(sys.path))
