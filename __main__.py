"""`python -m basin` is the `basin` command."""

from .scripts.cli import main

raise SystemExit(main())
