from typing import Annotated

import typer
from typer import Argument, Option

from cassette.cli import options
from cassette.core.upstreams import Upstreams
from cassette.formats.documents import decode_text
from cassette.formats.requests import read_requests
from cassette.playback.explain import DEFAULT_TOP
from cassette.playback.inquiry import Inquiry
from cassette.redact import Redactor
from cassette.render.output import print_json
from cassette.render.progress import track
from cassette.store.files import read_bytes

EXAMPLE = "cassette diagnose req.json tape.yaml"


def command(
    request_file: Annotated[
        str,
        Argument(metavar="REQUEST", help="A request or an API body, as JSON or JSON Lines; or -."),
    ],
    paths: options.SourcePaths,
    cursor: Annotated[
        int,
        Option("--cursor", min=0, metavar="N", help="As if the first N records had been played."),
    ] = 0,
    top: Annotated[
        int, Option("--top", min=1, metavar="N", help="How many near recordings to show.")
    ] = DEFAULT_TOP,
    no_repeat: options.NoRepeat = False,
    policy: options.MatchPolicy = "exact",
    key: options.Key = None,
    ignore: options.Ignore = None,
    mask: options.Mask = None,
    strict_turn_index: options.StrictTurnIndex = False,
    upstream: options.UpstreamSpecs = None,
    redact: options.Redact = None,
    keep: options.Keep = None,
    output: options.Format = "table",
) -> None:
    """Explain why a request matches a source, or what keeps it from matching.

    Shows the nearest recordings with their differences, and ends with a flag that has been
    checked to turn the miss into a hit. Exits 1 if any request misses.
    """
    text = decode_text(read_bytes(request_file), request_file)
    upstreams = Upstreams(upstream or ())
    requests = list(map(upstreams.named, read_requests(text, request_file)))
    sources = options.load(paths)
    rules = options.rules_from(policy, key, ignore, mask)
    redactor = Redactor(redact or (), keep or ())
    inquiry = Inquiry(sources.records, rules, redactor, repeat=not no_repeat, cursor=cursor)
    diagnoses = [
        inquiry.diagnose(request, top) for request in track(requests, "diagnosing", len(requests))
    ]
    if output == "json":
        print_json(diagnoses)
    else:
        from cassette.render.diagnosis import print_diagnoses

        print_diagnoses(zip(map(redactor.for_matching, requests), diagnoses, strict=True))
    if any(diagnosis.status != "hit" for diagnosis in diagnoses):
        raise typer.Exit(options.EXIT_FOUND)
