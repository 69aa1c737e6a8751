"""`cassette accept`: takes changed requests over into a tape, offline."""

import os
from typing import Annotated

import typer
from typer import Argument

from cassette.cli import EXIT_CANNOT_RUN, options, reading, serving
from cassette.errors import CassetteError, place
from cassette.folder.session import FolderSession
from cassette.log import LogEntry
from cassette.render.causes import accepted_lines, miss_lines
from cassette.render.output import count
from cassette.render.summaries import replay_line
from cassette.session import Session
from cassette.session.accepting import (
    CONTESTED,
    changed_tapes,
    check_editable,
    contested,
    save_accepted,
)
from cassette.store.sources import gather, source_files

EXAMPLE = "cassette accept tape.yaml -- python agent.py"


def command(
    context: typer.Context,
    tape: Annotated[
        str, Argument(metavar="TAPE", help="A tape, a vcrpy file, or a folder of them.")
    ],
    no_repeat: options.NoRepeat = False,
    policy: options.MatchPolicy = "exact",
    key: options.Key = None,
    ignore: options.Ignore = None,
    mask: options.Mask = None,
    unordered: options.Unordered = None,
    upstream: options.UpstreamSpecs = None,
    redact: options.Redact = None,
    keep: options.Keep = None,
    host: serving.Host = serving.DEFAULT_HOST,
    port: serving.Port = serving.DEFAULT_PORT,
    quiet: serving.Quiet = False,
    passed: serving.Pass = None,
    skip: serving.Skip = None,
    seal: serving.Seal = None,
    ca_dir: serving.CaDir = None,
    token: serving.Token = "",
    allow_host: serving.AllowHost = None,
    allow_origin: serving.AllowOrigin = None,
) -> None:
    """Update a tape's requests after an edit, and keep its replies.

    Replays offline, and serves a changed request from the recording that it clearly stems from.
    If the command after -- passes and nothing missed, the tape's requests become the live ones,
    and are marked for `record --stale`. Without a command, serves until it is stopped.
    """
    server = serving.ServerOptions(
        context.obj, host, port, quiet, seal, ca_dir, token, allow_host, allow_origin
    )
    # The tape has to replay afterwards, so the settings for `replay` hold here too.
    resolved = options.session_options(context, "replay", "accept")
    opened = list(reading.each_source(source_files([tape])))
    sources = gather(opened)
    if not sources.tapes:
        raise CassetteError("there is no tape here; fixtures have no requests to change", tape)
    for loaded in sources.tapes:
        check_editable(loaded)
    if os.path.isdir(tape):
        session: Session = FolderSession.accepting(tape, sources, resolved, server.log)
    else:
        session = Session.accept(sources, resolved, server.log)
    with server.bind() as bound, session:
        end = server.serve(bound, session)
        summary = session.finish()

    for line in miss_lines(summary.causes, accept_with=""):
        server.note(line)
    server.note(replay_line(summary))
    failure = end.failure
    if isinstance(session, FolderSession) and session.failed_files:
        failure = "a test did not pass"
    for claim in contested(summary.claims):
        failure = f"{place(claim.file, claim.line)}: {CONTESTED}"
    if summary.misses or summary.failed:
        failure = "a call found no recording that it plainly stems from"
    if failure:
        server.log(LogEntry("error", f"nothing was accepted, because {failure}"))
        raise typer.Exit(end.status or options.EXIT_FOUND)

    saved = save_accepted(changed_tapes(summary.claims), opened)
    accepted = sum(saved.calls.values())
    if accepted:
        for line in accepted_lines(summary.accepted):
            server.note(line)
    outcome = f"{tape}: {count(accepted, 'call')} accepted"
    if accepted:
        outcome += "; `cassette record --stale` gets new replies for them"
    server.note(outcome)
    for error in saved.errors:
        server.log(LogEntry("error", str(error)))
    if saved.errors:
        raise typer.Exit(EXIT_CANNOT_RUN)
