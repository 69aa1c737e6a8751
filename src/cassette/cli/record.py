"""`cassette record`: saves calls to a tape."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from cassette.cli import EXIT_CANNOT_RUN, options, serving
from cassette.cli.record_sources import open_recording
from cassette.launch import orphans
from cassette.log import LogEntry
from cassette.matching.recording_plan import Mode
from cassette.render.causes import recorded_lines
from cassette.render.output import say
from cassette.render.summaries import (
    recording_line,
    sent_again_lines,
    spending_lines,
    where_backed_up,
    why_held_back,
)
from cassette.session.summary import spending_on

EXAMPLE = "cassette record tape.yaml -- python agent.py"


def command(
    context: typer.Context,
    tape: Annotated[
        str,
        Argument(
            metavar="TAPE", help="The YAML file to record to, or a folder for a tape per test."
        ),
    ],
    upstream: options.UpstreamSpecs = None,
    mode: Annotated[
        Literal["missing", "all"],
        Option("--mode", help="Record only what the tape lacks, or everything afresh."),
    ] = "missing",
    prune: Annotated[
        bool, Option("--prune", help="After a successful run, drop the calls that it did not use.")
    ] = False,
    fixtures: Annotated[
        list[str] | None,
        Option("--fixtures", "-f", metavar="PATH", help="Record only what these do not answer."),
    ] = None,
    stale: Annotated[
        bool, Option("--stale", help="Also get new replies for the calls that `accept` changed.")
    ] = False,
    policy: options.MatchPolicy = "exact",
    key: options.Key = None,
    ignore: options.Ignore = None,
    mask: options.Mask = None,
    unordered: options.Unordered = None,
    strict_turn_index: options.StrictTurnIndex = False,
    full_reading: options.FullReading = False,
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
) -> None:
    """Record calls to a tape through a proxy, with secrets masked.

    With a command after --, runs it against the proxy. Without one, prints the base URL and
    serves until it is stopped. Recording always matches exactly, whatever the policy, so that
    an old call never hides a new one.
    """
    server = serving.ServerOptions(
        context.obj, host, port, quiet, seal, ca_dir, token, allow_host, allow_origin, stdio
    )
    resolved = options.session_options(context, "record")
    what: Mode = "stale" if stale and mode == "missing" else mode
    if server.command and (prune or what != "missing"):
        orphans.adopt()
    with (
        server.bind(recording=True) as bound,
        open_recording(tape, fixtures or [], what, resolved, server.log, prune=prune) as session,
    ):
        end = server.serve(bound, session)
        # Neither a standalone server nor one that a process outlives knows that it saw all calls.
        backup = end.outlived or stdio or not server.command
        summary = session.finish(
            failure=end.failure, prune=prune and not end.outlived, backup=backup
        )
    change = summary.tape
    assert change is not None
    if change.calls and not quiet:
        for line in recorded_lines(summary.causes, change.varying):
            say(line)
        for line in spending_lines([spending_on(change.calls)]):
            say(line)
    for line in sent_again_lines(summary.sent_again):
        server.note(line)
    server.note(recording_line(summary, change))
    if prune and end.outlived and summary.unused and not change.held_back:
        change.held_back = "a process that the command started is still running"
    if change.backup:
        say(where_backed_up(change))
    if change.held_back:
        server.log(LogEntry("error", why_held_back(change)))
    if end.status:
        raise typer.Exit(end.status)
    if change.write_failed:
        raise typer.Exit(EXIT_CANNOT_RUN)
    if change.held_back or summary.failed or summary.misses or end.signalled:
        raise typer.Exit(options.EXIT_FOUND)
