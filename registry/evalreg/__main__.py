"""`python -m evalreg`."""

from evalreg.cli.main import start

start()
