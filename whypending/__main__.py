"""`python -m whypending`."""

from whypending.cli import main

if __name__ == "__main__":
    main()
