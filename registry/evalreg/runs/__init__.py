"""Carrying a suite to its graders, here or in a project, and its results back."""

#: How often an errored result is graded again, and a failed target call repeated.
DEFAULT_RETRIES = 2
#: The seconds to wait for a project's results.
DEFAULT_TIMEOUT = 3600
