"""The same as `jshadow train`."""

from jshadow.cli import main

if __name__ == "__main__":
    main("train")
