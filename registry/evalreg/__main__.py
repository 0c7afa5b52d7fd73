"""`python -m evalreg`."""

from evalreg.cli.main import main

raise SystemExit(main())
