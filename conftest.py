"""Names that the examples in docstrings may use without importing them."""

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def names_for_examples(request: pytest.FixtureRequest, doctest_namespace: dict) -> None:
    if isinstance(request.node, pytest.DoctestItem):
        from jshadow import lssvm

        doctest_namespace.update(np=np, lssvm=lssvm)
