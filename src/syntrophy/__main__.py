"""Run the command as ``python -m syntrophy``."""

from syntrophy.cli.main import main

main()
