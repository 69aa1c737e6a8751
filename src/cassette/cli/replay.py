"""`cassette replay`: answers from tapes and fixtures."""

import os
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from cassette.cli import mocking, options, reading, serving
from cassette.errors import CassetteError
from cassette.fixtures.index import MAX_TEST_IDS
from cassette.fixtures.journal import MOST_ENTRIES
from cassette.fixtures.replies import CHUNK_SIZE
from cassette.fixtures.schema import MCP_FAKES
from cassette.folder.session import FolderSession
from cassette.log import Log
from cassette.render.causes import miss_lines
from cassette.render.summaries import replay_line, unused_lines
from cassette.session import Session
from cassette.session.options import SessionOptions
from cassette.session.watch import Watcher
from cassette.store.sources import Sources

EXAMPLE = "cassette replay tape.yaml -- python agent.py"


def command(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        Argument(metavar="SOURCE...", help="Tapes, fixture files, or folders; else ./fixtures."),
    ] = None,
    no_repeat: options.NoRepeat = False,
    fail_unused: Annotated[
        bool, Option("--fail-unused", help="Exit 1 if a recording or fixture was never served.")
    ] = False,
    speed: Annotated[
        float,
        Option("--speed", min=0, metavar="X", help="Keep the recorded pace, X times as fast."),
    ] = 0,
    misses: Annotated[
        str | None,
        Option("--misses", metavar="FILE", help="Save the requests that miss, for diagnose."),
    ] = None,
    policy: options.MatchPolicy = "exact",
    key: options.Key = None,
    ignore: options.Ignore = None,
    mask: options.Mask = None,
    unordered: options.Unordered = None,
    strict_turn_index: options.StrictTurnIndex = False,
    full_reading: options.FullReading = False,
    upstream: options.UpstreamSpecs = None,
    redact: options.Redact = None,
    keep: options.Keep = None,
    host: serving.Host = serving.DEFAULT_HOST,
    port: serving.Port = serving.DEFAULT_PORT,
    quiet: serving.Quiet = False,
    passed: serving.Pass = None,
    skip: serving.Skip = None,
    seal: serving.Seal = None,
    stdio: serving.Stdio = False,
    ca_dir: serving.CaDir = None,
    token: serving.Token = "",
    allow_host: serving.AllowHost = None,
    allow_origin: serving.AllowOrigin = None,
    fixtures: mocking.FixturePaths = None,
    latency: mocking.Latency = 0,
    chunk_size: mocking.ChunkSize = CHUNK_SIZE,
    replay_speed: mocking.ReplaySpeed = 1,
    strict: mocking.Strict = False,
    validate_on_load: mocking.ValidateOnLoad = False,
    watch: mocking.Watch = False,
    chaos_drop: mocking.Drop = None,
    chaos_malformed: mocking.Malformed = None,
    chaos_ratelimit: mocking.RateLimit = None,
    chaos_disconnect: mocking.Disconnect = None,
    chaos_latency: mocking.ChaosLatency = None,
    seed: mocking.Seed = None,
    journal_max: mocking.JournalMax = MOST_ENTRIES,
    fixture_counts_max: mocking.CountsMax = MAX_TEST_IDS,
    metrics: mocking.Metrics = False,
    log_level: mocking.LogLevel = "info",
) -> None:
    """Serve tapes and fixtures offline. Never opens an outward connection.

    With a command after --, runs it against the server. Without one, prints the base URL and
    serves until it is stopped. Exits 1 if any request missed. In the first folder, a test runner
    can choose a tape for each test, by POST /__cassette/start and /stop.
    """
    quiet = quiet or log_level == "silent"
    server = serving.ServerOptions(
        context.obj, host, port, quiet, seal, ca_dir, token, allow_host, allow_origin, stdio
    )
    resolved = options.session_options(context, "replay")
    read = _read_something if strict or validate_on_load else reading.load
    paths = mocking.all_sources(paths, fixtures)
    background = []
    if watch:
        watcher = Watcher(paths, read)
        session = _open(paths, watcher.load(), resolved, server.log)
        background.append(partial(watcher.run, session))
    else:
        session = _open(paths, read(paths), resolved, server.log)
    with server.bind() as bound, session:
        if misses:
            session.save_misses_to(misses)
        end = server.serve(bound, session, api_keys=mocking.api_keys(), background=background)
        summary = session.finish()

    if summary.seed is not None:
        server.note(f"to repeat this run's chaos and jitter, pass --seed {summary.seed}")
    if fail_unused:
        for line in unused_lines(summary, session.redactor):
            server.note(line)
    for line in miss_lines(summary.causes):
        server.note(line)
    server.note(replay_line(summary))
    if end.status:
        raise typer.Exit(end.status)
    if summary.misses or summary.failed or (fail_unused and summary.unused):
        raise typer.Exit(options.EXIT_FOUND)


def _open(paths: list[str], sources: Sources, resolved: SessionOptions, log: Log) -> Session:
    folder = next(filter(os.path.isdir, paths), None)
    if folder:
        return FolderSession.replaying(folder, sources, resolved, log)
    return Session.open(sources, resolved, log)


def _read_something(paths: list[str]) -> Sources:
    """The sources, which must hold something to serve."""
    sources = reading.load(paths)
    files = [document.value for document in sources.fixture_files]
    has_fixtures = any(file.get("fixtures") != [] or file.get(MCP_FAKES) for file in files)
    if not (sources.records or has_fixtures):
        raise CassetteError("there is no fixture or recording to serve", ", ".join(paths))
    return sources
