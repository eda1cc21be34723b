"""`python -m nipype_orgp` is `orgp`."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="orgp")
