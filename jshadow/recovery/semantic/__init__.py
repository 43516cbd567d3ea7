"""The semantic method. `method.py` puts its stages in order, and `docs/recovering.md` explains them."""
