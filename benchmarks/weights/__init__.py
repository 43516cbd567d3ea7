"""The scripts that make the weights in the package."""
