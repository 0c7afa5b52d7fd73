"""Diagnosing."""

from evalreg.workspace.wiring import Wiring


class Diagnosing(Wiring):
    pass
