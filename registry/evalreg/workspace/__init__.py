"""The one place where configuration meets the jobs. Commands and the Python API both call it."""

from evalreg.workspace.facade import Workspace

__all__ = ["Workspace"]
