"""The same as `jshadow recover`."""

from jshadow.cli import main

if __name__ == "__main__":
    main("recover")
