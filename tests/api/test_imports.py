"""Waiting for a library that the program may import later."""

import importlib
import importlib.util
import sys
import zipfile

import pytest

from cassette.launch.imports import after_import


@pytest.fixture
def libraries(tmp_path, monkeypatch):
    """Two modules in a zip file, which has one loader for both."""
    with zipfile.ZipFile(tmp_path / "libraries.zip", "w") as archive:
        for name in ("awaited", "bystander"):
            archive.writestr(f"{name}.py", f"VALUE = {name!r}")
    monkeypatch.syspath_prepend(tmp_path / "libraries.zip")
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield
    for name in ("awaited", "bystander"):
        sys.modules.pop(name, None)


def test_each_who_waits_is_told_once_when_the_module_has_loaded(libraries):
    told = []
    after_import("awaited", lambda module: told.append(("first", module.VALUE)))
    after_import("awaited", lambda module: told.append(("second", module.VALUE)))
    assert importlib.util.find_spec("awaited")
    importlib.import_module("bystander")
    assert told == []
    importlib.import_module("awaited")
    after_import("awaited", lambda module: told.append(("late", module.VALUE)))
    assert told == [("first", "awaited"), ("second", "awaited"), ("late", "awaited")]
