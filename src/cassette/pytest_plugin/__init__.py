"""The pytest plugin's entry. Every pytest run loads this, so the rest waits until a test asks."""

import sys
from collections.abc import Generator, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cassette.api import Cassette
    from cassette.pytest_plugin.running import Runner

FOLDER = "tapes"
_FLAGS = {
    "record": "Record the calls that the tapes lack.",
    "record-all": "Record each test's tape afresh.",
    "record-stale": "Get new replies for the calls that --cassette-accept has changed.",
    "accept": "Update the tapes' requests after an edit, offline, and keep their replies.",
    "prune": "Drop the unused records of tests that pass, and orphaned tapes if all pass.",
    "fail-unused": "Fail on unused records and orphaned tapes.",
    "vcr": "Serve the tests marked vcr from their vcrpy cassettes, in pytest-recording's place.",
    "fail-stale": "As --cassette-vcr, and fail a test that is served another request's recording.",
}
#: Every test, also those that are then deselected, and every module that has tapes.
COLLECTED = pytest.StashKey[list[pytest.Item | pytest.Module]]()


class _PlainImports:
    """Finds our modules before pytest does, which would rewrite the whole package's assertions.

    It compiles them anew for that, which takes seconds wherever it has no cache yet, as in CI.
    """

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("cassette.") else None


sys.meta_path.insert(0, _PlainImports)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cassette")
    for name, description in _FLAGS.items():
        group.addoption(f"--cassette-{name}", action="store_true", help=description)
    parser.addini("cassette_vcr", _FLAGS["vcr"], type="bool", default=False)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    flags = early_config.known_args_namespace
    if flags.cassette_vcr or flags.cassette_fail_stale or early_config.getini("cassette_vcr"):
        from cassette.pytest_plugin.vcr import take_over

        take_over(early_config.pluginmanager)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "cassette(tape=None, **options): replay the test's HTTP calls from its own tape, or from "
        "`tape`. The options are those of `cassette replay`, such as ignore='body.user'.",
    )
    config.stash[COLLECTED] = []
    others = ("record", "record_all", "record_stale", "prune")
    records = any(config.getoption(f"cassette_{other}") for other in others)
    records |= config.getoption("--record-mode", None) not in (None, "none")
    if config.option.cassette_accept and records:
        raise pytest.UsageError("--cassette-accept cannot be combined with recording or pruning")


def tape_folder(module: Path) -> Path:
    return module.parent.joinpath(FOLDER, module.stem)


def wants_tape(item: pytest.Item) -> bool:
    if item.get_closest_marker("cassette"):
        return True
    # A project may have a fixture of its own by this name.
    known = getattr(item, "_fixtureinfo", None)
    if known is None or not known.name2fixturedefs.get("cassette"):
        return False
    return bool(known.name2fixturedefs["cassette"][-1].func.__module__ == __name__)


def _runner(config: pytest.Config) -> "Runner":
    from cassette.pytest_plugin.running import Runner

    return Runner.of(config)


# The older kind of wrapper, since this loads even where pluggy is too old for the rest.
@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    if not (isinstance(collector, pytest.Module) and tape_folder(collector.path).is_dir()):
        yield
        return
    with _runner(collector.config).importing():
        outcome = yield
    if outcome.excinfo is None and outcome.get_result().passed:
        collector.config.stash[COLLECTED].append(collector)


def pytest_itemcollected(item: pytest.Item) -> None:
    item.config.stash[COLLECTED].append(item)
    if wants_tape(item):
        _runner(item.config)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Under pytest-xdist the controller collects nothing, and learns of the tapes from here."""
    found = getattr(node, "workeroutput", {}).get("cassette")
    if found:
        from cassette.pytest_plugin.unused import UnusedReport

        UnusedReport.of(node.config).add_from_worker(found)
    calls = getattr(node, "workeroutput", {}).get("cassette-summary")
    if calls:
        from cassette.pytest_plugin.summary import SuiteSummary

        SuiteSummary.of(node.config).add_from_worker(calls)


@pytest.fixture(autouse=True)
def _cassette_marker(request: pytest.FixtureRequest) -> None:
    """Puts the tape in before the test's other fixtures make their clients."""
    if wants_tape(request.node):
        request.getfixturevalue("_cassette_tape")


@pytest.fixture
def _cassette_tape(request: pytest.FixtureRequest) -> Iterator["Cassette"]:
    if "block_network" in request.fixturenames:
        # Its guard must be up before ours, which lets the calls to our own server through.
        request.getfixturevalue("block_network")
    yield from _runner(request.config).tape_for(request.node)


@pytest.fixture
def cassette(_cassette_tape: "Cassette") -> "Cassette":
    """The test's own tape, which replays its HTTP calls; or records, with --cassette-record."""
    return _cassette_tape
