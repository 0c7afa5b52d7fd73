"""How long jobs tell their caller what is happening, since the library never prints."""


class Listener:
    """Ignores everything. Subclass it to show progress; any thread may call it."""

    def note(self, message: str) -> None:
        """Receive one line that the user should see."""

    def progress(self, task: str, done: int, total: int | None) -> None:
        """Receive how far `task` has come. `total` is None while it is unknown."""
