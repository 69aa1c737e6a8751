"""`cassette diagnose`: says why a request hits or misses."""

from typing import Annotated

import typer
from msgspec.structs import replace
from typer import Argument, Option

from cassette.cli import options, reading
from cassette.formats.requests import read_requests
from cassette.formats.text.documents import decode_text
from cassette.http.hosts import host_name, is_loopback
from cassette.http.messages import WEBSOCKET, Request
from cassette.log import LogEntry
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.explain import DEFAULT_TOP
from cassette.render.diagnosis import print_diagnoses
from cassette.render.output import print_json, say
from cassette.render.progress import track
from cassette.session import Session
from cassette.store.files import read_bytes

EXAMPLE = "cassette diagnose req.json tape.yaml"


def command(
    context: typer.Context,
    request_file: Annotated[
        str,
        Argument(metavar="REQUEST", help="A request or an API body, as JSON or JSON Lines; or -."),
    ],
    paths: options.SourcePaths,
    cursor: Annotated[
        int,
        Option(
            "--cursor",
            min=0,
            metavar="N",
            help="As if the first N records had been played. For a fixture sequence, as if the "
            "request had been sent N times.",
        ),
    ] = 0,
    top: Annotated[
        int, Option("--top", min=1, metavar="N", help="How many recordings or fixtures to show.")
    ] = DEFAULT_TOP,
    no_repeat: options.NoRepeat = False,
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
    output: options.Format = "table",
) -> None:
    """Explain why a request matches a source, or why it does not.

    Shows the nearest recordings with their differences, and ends with a flag that has been
    checked to turn the miss into a hit. For fixtures it says which wins and why the others
    lost, or which key fails in the nearest. Tapes are asked first. Exits 1 on any miss.
    """
    text = decode_text(read_bytes(request_file), request_file)
    requests = [_as_received(request) for request in read_requests(text, request_file)]
    resolved = options.session_options(context, "diagnose")
    with Session.open(reading.load(paths), resolved, _log, cursor=cursor) as session:
        diagnoses = [
            _diagnosed(session, request, top, cursor)
            for request in track(requests, "Diagnosing", len(requests))
        ]
    if output == "json":
        print_json(diagnoses)
    else:
        shown = [session.redactor.for_matching(session.hosts.resolve(r)) for r in requests]
        print_diagnoses(zip(shown, diagnoses, strict=True))
    if any(diagnosis.status != "hit" for diagnosis in diagnoses):
        raise typer.Exit(options.EXIT_FOUND)


def _diagnosed(session: Session, request: Request, top: int, cursor: int) -> Diagnosis:
    """What is no recorded call may be a message within one."""
    diagnosis = session.diagnose(request, top, cursor)
    if diagnosis.status == "hit" and request.method != WEBSOCKET:
        return diagnosis
    tapes = session.player.tapes
    if not any(record.response.messages for record in tapes.matcher.records):
        return diagnosis
    from cassette.matching.message_diagnosis import diagnose_messages

    return diagnose_messages(tapes, session.hosts.resolve(request), top) or diagnosis


def _as_received(request: Request) -> Request:
    """A URL such as `http://127.0.0.1:4010/~openai/v1` is the server's own, and names no host."""
    if request.path.startswith("/~") and is_loopback(host_name(request.host)):
        return replace(request, origin="")
    return request


def _log(entry: LogEntry) -> None:
    say(str(entry))
