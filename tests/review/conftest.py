import pytest

from tests.stubs import Project

NAMES = ["<img src=x onerror=document.title=1>", "-a+b (1) 100%#?&amp;.c", "影 \"'e\u0301' ", "=SUM(A1){{7}}"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Four photos, a to d, and their recovery."""
    (project := Project(tmp_path, monkeypatch)).recover()
    return project


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    """The same with awkward names."""
    (project := Project(tmp_path, monkeypatch, NAMES)).recover(command="jshadow recover <data>")
    return project
