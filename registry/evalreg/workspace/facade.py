"""Every job, behind one class."""

from evalreg.workspace.authoring import Authoring
from evalreg.workspace.diagnosing import Diagnosing
from evalreg.workspace.releasing import Releasing
from evalreg.workspace.reporting import Reporting
from evalreg.workspace.running import Running
from evalreg.workspace.scoring import Scoring
from evalreg.workspace.simulating import Simulating


class Workspace(Authoring, Running, Releasing, Reporting, Scoring, Simulating, Diagnosing):
    """A repository of evaluators and suites, with one environment.

    Open it with `Workspace.open()`. Each method is the command of the same name; it returns data,
    never prints, and raises `EvalregError` where it cannot do the job.
    """
