"""`--cassette-vcr`: runs a suite that was written for pytest-recording, with no edit."""

from importlib.util import find_spec

import pytest


def take_over(plugins: pytest.PytestPluginManager) -> None:
    """Replace the `vcr` fixture, and stand in for whichever of the two packages is absent.

    This comes before the suite's `conftest.py`, which may import vcrpy and override fixtures.
    """
    from cassette.pytest_plugin.vcr.report import VcrReport
    from cassette.pytest_plugin.vcr.running import VcrRunner

    if not plugins.has_plugin("recording"):
        from cassette.pytest_plugin.vcr import recording

        plugins.register(recording)
    if find_spec("vcr") is None:
        from cassette.pytest_plugin.vcr.modules import provide_vcr_modules

        provide_vcr_modules()
    plugins.register(VcrRunner(), "cassette-vcr")
    plugins.register(VcrReport(), "cassette-vcr-report")
