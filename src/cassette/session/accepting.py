"""The end of an `accept` run on disk: the accepted requests go into their tapes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from cassette.errors import CassetteError
from cassette.formats.accepted import EDITABLE_FORMATS, with_requests
from cassette.formats.detect import read_tape
from cassette.formats.text.documents import Document
from cassette.http.messages import Tape
from cassette.matching.accepting import digest_of
from cassette.matching.decisions import Claim
from cassette.store.files import STDIN, check_unlocked, read_document, replace_text
from cassette.store.sources import Source

CONTESTED = "two different requests need this recording, so one of them is new; record it"

_WRITERS = 4


class Saved(Struct):
    """How many `calls` each changed tape has taken, and why the other tapes took none."""

    calls: dict[str, int] = {}
    errors: list[CassetteError] = []


def check_editable(tape: Tape) -> None:
    if tape.file == STDIN:
        raise CassetteError("`accept` changes its tape, so that has to be a file")
    if tape.format not in EDITABLE_FORMATS:
        raise CassetteError(
            f"`accept` cannot change a {tape.format} file; "
            f"run `cassette convert {tape.file} -o NEW.yaml`, and accept into that",
            tape.file,
        )


def changed_tapes(claims: list[Claim]) -> dict[str, list[Claim]]:
    """All the claims on each tape that has an accepted call, by its file."""
    by_file = defaultdict(list)
    for claim in claims:
        by_file[claim.file].append(claim)
    return {file: own for file, own in by_file.items() if any(claim.request for claim in own)}


def contested(claims: list[Claim]) -> Iterator[Claim]:
    """The claims on a record that another request has claimed before."""
    asked: dict[tuple[str, int], str] = {}
    for claim in claims:
        if asked.setdefault((claim.file, claim.index), claim.asks) != claim.asks:
            yield claim


def save_accepted(tapes: dict[str, list[Claim]], opened: Iterable[Source] = ()) -> Saved:
    """Write each tape's accepted requests, all or none. Those `opened` are not parsed again.

    Threads share the waits for the disk. They start after the editing, which they would only slow.
    """
    known = {source.document.file: source for source in opened}
    saved = Saved()
    edited = {}
    for file, claims in tapes.items():
        try:
            edited[file] = _edited(file, claims, known.get(file))
        except CassetteError as error:
            saved.errors.append(error)
    with ThreadPoolExecutor(_WRITERS) as pool:
        writes = {file: pool.submit(_write, old, new) for file, (old, new) in edited.items()}
    for file, write in writes.items():
        try:
            write.result()
            saved.calls[file] = len({claim.index for claim in tapes[file] if claim.request})
        except CassetteError as error:
            saved.errors.append(error)
    return saved


def _write(document: Document, text: str) -> None:
    # A recorder that starts after this check sees the change, and sets its calls aside.
    check_unlocked(document.file)
    replace_text(document, text, {})


def _edited(file: str, claims: list[Claim], known: Source | None) -> tuple[Document, str]:
    """A tape as it is on disk, and its text with the accepted requests."""
    for claim in contested(claims):
        raise CassetteError(CONTESTED, file, claim.line)
    requests = {claim.index: claim.request for claim in claims if claim.request}
    document = known.document if known else read_document(file)
    tape = known.tape if known else read_tape(document)
    digests = {}
    if tape is not None:
        check_editable(tape)
        digests = {record.index: digest_of(record.request) for record in tape.records}
    if tape is None or any(digests.get(claim.index) != claim.was for claim in claims):
        raise CassetteError("another program has changed it; accept again", file)
    messages = {}
    for claim in claims:
        for position, edit in claim.messages.items():
            messages[claim.index, position] = edit
    edited = document
    if messages:
        from cassette.formats.accepted_messages import with_messages

        edited, tape = with_messages(document, tape, messages)
    return document, with_requests(edited, tape, requests)
