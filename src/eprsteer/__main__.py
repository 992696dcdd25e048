"""`python -m eprsteer`."""

from eprsteer.cli.main import main

main()
