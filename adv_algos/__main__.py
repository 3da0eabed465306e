"""`python -m adv_algos` is the `adv` command."""

from adv_algos.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
