"""`cassette convert`: merges sources into one file, or turns a tree of cassettes into tapes."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from cassette.cli.options import Keep, Redact, SourcePaths
from cassette.cli.reading import fail_on, some_sources
from cassette.errors import CassetteError
from cassette.formats import native
from cassette.formats.layout import TapeLayout
from cassette.http.compression import compress
from cassette.http.messages import Record
from cassette.redact import Redactor
from cassette.redact.redactor import mask_all
from cassette.render.output import count, say, warn
from cassette.render.progress import track
from cassette.scrub.scrubbing import masked_document
from cassette.store.credentials import run_redactor
from cassette.store.files import STDIN, locked, read_bytes, write_atomically
from cassette.store.sources import Source, source_files
from cassette.store.tape_names import converted_path, marked_as_converted
from cassette.views.appending import loss_in_rewriting
from cassette.views.conversion import Conversion, Target, notes_of

EXAMPLE = "cassette convert tape.yaml -o tape.har"

_BY_EXTENSION: dict[str, Target] = {".yaml": "cassette", ".yml": "cassette", ".har": "har"}
_PLACES_NAMED = 3
_WAYS_OUT = "give --force to replace it, or another name"


def command(
    sources: SourcePaths,
    output: Annotated[
        str,
        Option("--output", "-o", metavar="OUT", help="The file or folder/ to write; - is stdout."),
    ],
    to: Annotated[
        Target | None,
        Option("--to", help="The format to write. By default .yaml is cassette, and .har is har."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace OUT, whatever it holds.")] = False,
    redact: Redact = None,
    keep: Keep = None,
) -> None:
    """Merge sources into a tape, a vcrpy cassette, a HAR or fixtures.

    Secrets are masked on the way, and whatever the format cannot hold is reported. From a folder
    to a folder, each cassette becomes a tape, under the name that the pytest plugin looks for.
    """
    if not _names_a_folder(output, sources, to):
        _merge(sources, output, to, run_redactor(redact, keep), force)
    elif to not in (None, "cassette") or not all(map(os.path.isdir, sources)):
        cause = "a folder takes only tapes, made from folders; for one file or --to, name a file"
        raise CassetteError(cause, output)
    else:
        _convert_trees(sources, output, partial(run_redactor, redact, keep), force)


def _names_a_folder(output: str, sources: list[str], to: Target | None) -> bool:
    if output.endswith(("/", os.sep)) or os.path.isdir(output):
        return True
    if to or output == STDIN or Path(output).suffix:
        return False
    return all(map(os.path.isdir, sources))


def _merge(
    sources: list[str], output: str, to: Target | None, redactor: Redactor, force: bool
) -> None:
    extension = os.path.splitext(output.lower().removesuffix(".gz"))[1]
    conversion = Conversion(_target(to, output, extension))
    target_path = os.path.realpath(output)
    # An earlier result that lies in a source folder would double every call.
    files = [
        (file, named)
        for file, named in source_files(sources)
        if named or os.path.realpath(file) != target_path
    ]
    # The file that is appended to, if it is among the sources.
    old: Source | None = None
    for source in some_sources(files):
        if output != STDIN and os.path.realpath(source.document.file) == target_path:
            old = source
        if source.tape is None:
            document = masked_document(source.document, redactor)
            conversion.add_fixtures(document)
            if source is old:
                conversion.notes = notes_of(document)
        else:
            conversion.add_tape(source.document, source.tape)
    text, written = _merged_text(conversion, old, redactor, as_json=extension == ".json")
    _report("left out", conversion.left_out)
    if conversion.left_out and not written:
        raise CassetteError("nothing is left to write")
    if old and not force:
        loss = loss_in_rewriting(old.document, old.tape, text, conversion.target)
        if loss:
            raise CassetteError(f"{loss}; {_WAYS_OUT}", output)
    _write(output, text, replace=force or old is not None)
    _report("changed", conversion.changed)
    noun = "fixture" if conversion.target == "aimock" else "call"
    say(f"Wrote {count(written, noun)} to {output} ({conversion.target}).")


def _merged_text(
    conversion: Conversion, old: Source | None, redactor: Redactor, *, as_json: bool
) -> tuple[str, int]:
    """The masked text, and how many entries it has. An `old` tape's own text is kept."""
    total = len(conversion.records)
    calls = mask_all(track(conversion.records, "Masking", total), redactor.record)
    if old and old.tape and old.tape.format == conversion.target == native.NAME:
        had = old.tape.records
        # A killed recorder's continuations count in an index, but are no calls.
        positions = {record.index: position for position, record in enumerate(had)}
        pieces: list[int | Record] = []
        for call in calls:
            is_unchanged = call.file == old.tape.file and call == had[positions[call.index]]
            pieces.append(positions[call.index] if is_unchanged else call)
        return TapeLayout(old.document.text, had).text_of(pieces), total
    return conversion.write(track(calls, "Writing", total), as_json=as_json)


def _convert_trees(
    folders: list[str], output: str, new_redactor: Callable[[], Redactor], force: bool
) -> None:
    """A tape for each cassette. One that fails stops no other: its test will miss, and say so."""
    errors: list[CassetteError] = []
    written: set[Path] = set()
    for folder in folders:
        for source in some_sources(source_files([folder]), errors):
            file = source.document.file
            # Where the tapes go into the same tree, those of an earlier run are among the files.
            if source.tape is None or source.tape.format == native.NAME:
                continue
            target = output / converted_path(Path(file).relative_to(folder))
            conversion = Conversion("cassette")
            conversion.add_tape(source.document, source.tape)
            try:
                if target in written or os.path.realpath(target) == os.path.realpath(file):
                    raise CassetteError(f"its tape would replace {target}", file)
                text, _ = _merged_text(conversion, None, new_redactor(), as_json=False)
                _write(str(target), marked_as_converted(text), replace=force)
            except CassetteError as error:
                errors.append(error)
                continue
            _report("left out", conversion.left_out)
            written.add(target)
    if not written and not errors:
        raise CassetteError("found no other tool's cassette there")
    say(f"Wrote {count(len(written), 'tape')} to {output}.")
    fail_on(errors)


def _target(to: Target | None, output: str, extension: str) -> Target:
    """The format to write: the one asked for, or else the one that the name implies."""
    target = to or _BY_EXTENSION.get(extension)
    if target is None and output == STDIN:
        return "cassette"
    if target is None:
        choices = "cassette, vcrpy, har or aimock"
        if extension == ".json":
            choices = "aimock, vcrpy or har"
        raise CassetteError(f"its name does not tell the format; give --to {choices}", output)
    if (target, extension) in (("cassette", ".json"), ("cassette", ".har"), ("vcrpy", ".har")):
        raise CassetteError(f"--to {target} writes YAML; end the name with .yaml", output)
    return target


def _write(output: str, text: str, *, replace: bool) -> None:
    data = text.encode()
    if output.lower().endswith(".gz"):
        data = compress(data, "gzip")
    if output == STDIN:
        sys.stdout.buffer.write(data)
        return
    with locked(output):
        if not replace and os.path.isfile(output) and read_bytes(output) not in (b"", data):
            raise CassetteError(f"it exists, and holds something else; {_WAYS_OUT}", output)
        write_atomically(output, data)


def _report(verb: str, places_by_reason: dict[str, list[str]]) -> None:
    for reason, places in places_by_reason.items():
        named = ", ".join(places[:_PLACES_NAMED])
        if len(places) > _PLACES_NAMED:
            named += f" and {len(places) - _PLACES_NAMED:,} more"
        warn(f"{verb} {count(len(places), 'entry', 'entries')}: {reason} ({named})")
