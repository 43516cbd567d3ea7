"""The same as `jshadow evaluate`."""

from jshadow.cli import main

if __name__ == "__main__":
    main("evaluate")
