"""`cassette show`: what is on a tape."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

from msgspec.structs import asdict, replace
from typer import Option

from cassette.cli.options import Format, Keep, Redact, SourcePaths
from cassette.cli.reading import fail_on, some_sources
from cassette.dialects.registry import dialect_for
from cassette.errors import CassetteError
from cassette.formats.foreign import with_response_type
from cassette.http.messages import Record
from cassette.redact import Redactor
from cassette.redact.redactor import mask_all
from cassette.render.output import print_json, say
from cassette.render.progress import track
from cassette.render.show import print_conversations, print_listing
from cassette.store.credentials import run_redactor
from cassette.store.sources import Source, source_files
from cassette.views.listing import ListEntry, ListFilter, list_call, list_fixture, mentions
from cassette.views.transcript import Utterance, call_transcript, fixture_transcript

EXAMPLE = "cassette show tape.yaml --call 0"

# An entry's line, and a way to get its conversation.
_Entry = tuple[ListEntry, Callable[[], list[Utterance]]]


def command(
    sources: SourcePaths,
    call: Annotated[
        list[int] | None,
        Option("--call", metavar="N", min=0, help="Print call N, from 0, as a conversation."),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option("--model", metavar="TEXT", help="Only models with this in their name."),
    ] = None,
    status: Annotated[
        list[str] | None, Option("--status", metavar="CODE", help="Only this status: 429, 4xx.")
    ] = None,
    url: Annotated[str, Option("--url", metavar="TEXT", help="Only URLs with this in them.")] = "",
    grep: Annotated[
        str, Option("--grep", metavar="TEXT", help="Only calls in which this is said, in any case.")
    ] = "",
    redact: Redact = None,
    keep: Keep = None,
    output_format: Format = "table",
) -> None:
    """List calls with totals by model, or print one as a conversation.

    Secrets are masked in the output, whatever the files hold.
    """
    for code in status or ():
        if not re.fullmatch(r"[1-9](\d\d|\dx|xx)", code.lower()):
            raise CassetteError(
                f"--status {code}: give a status such as 429, or a class such as 4xx"
            )
    wanted = ListFilter(model or [], status or [], url)
    shown: list[tuple[ListEntry, list[Utterance]]] = []
    redactor = run_redactor(redact, keep)
    needs_transcripts = bool(call or grep)
    total = 0
    errors: list[CassetteError] = []
    for source in some_sources(source_files(sources), errors):
        try:
            entries = list(_entries(source, redactor, with_replies=needs_transcripts))
        except CassetteError as error:
            errors.append(error)
            continue
        for entry, read_transcript in entries:
            if call and entry.index not in call:
                continue
            total += 1
            if not wanted.accepts(entry):
                continue
            transcript = []
            if needs_transcripts:
                transcript = read_transcript()
            if grep and not mentions(transcript, grep):
                continue
            # A listing prints no transcripts, so it need not hold them all in memory.
            shown.append((entry, transcript if call else []))

    if shown:
        _print(shown, as_conversations=bool(call), as_json=output_format == "json")
    fail_on(errors)
    if shown:
        return
    if call and not total:
        raise CassetteError(f"found no call {call[0]}; without --call, `show` lists their numbers")
    if total > 1:
        say(f"None of the {total:,} calls passes the filters.")
    elif total:
        say("No call passes the filters.")
    else:
        say("No calls.")


def _print(
    shown: list[tuple[ListEntry, list[Utterance]]], *, as_conversations: bool, as_json: bool
) -> None:
    if as_conversations and as_json:
        print_json(asdict(entry) | {"conversation": transcript} for entry, transcript in shown)
    elif as_conversations:
        print_conversations(shown)
    elif as_json:
        print_json(entry for entry, _ in shown)
    else:
        print_listing([entry for entry, _ in shown])


def _entries(source: Source, redactor: Redactor, *, with_replies: bool) -> Iterator[_Entry]:
    """The calls or fixtures of one file, with their secrets masked."""
    if source.tape is None:
        from cassette.fixtures.schema import read_fixtures
        from cassette.scrub.scrubbing import masked_document

        for fixture in read_fixtures(masked_document(source.document, redactor)):
            yield list_fixture(fixture), partial(fixture_transcript, fixture)
        return

    def mask(record: Record) -> Record:
        # Of a model's reply, a list shows only numbers. Other replies may hand out tokens.
        if with_replies or dialect_for(record.request.path) is None:
            return redactor.record(record)
        return replace(record, request=redactor.request(record.request))

    records = list(map(with_response_type, source.tape.records))
    for record in mask_all(track(records, "Masking", len(records)), mask):
        yield list_call(record, priced=True), partial(call_transcript, record)
