"""`cassette scrub`: masks secrets in place, or only reports them."""

import sys
from typing import Annotated

import typer

from cassette.cli.options import EXIT_FOUND, Format, Keep, Redact
from cassette.cli.reading import fail_on, some_sources
from cassette.errors import CassetteError
from cassette.formats.text.documents import Document
from cassette.redact import Redactor
from cassette.render.leaks import print_leaks, summarise
from cassette.scrub.leaks import Leak, find_leaks
from cassette.scrub.scrubbing import scrub
from cassette.store.credentials import run_redactor
from cassette.store.files import STDIN, rewrite
from cassette.store.sources import source_files

EXAMPLE = "cassette scrub --check tape.yaml fixtures/"


def command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Tapes, fixture files, or folders of them."),
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing; exit 1 if there is a secret.")
    ] = False,
    redact: Redact = None,
    keep: Keep = None,
    output_format: Format = "table",
) -> None:
    """Mask secrets in tapes and fixture files, in place.

    Each file keeps its format, layout and comments, and a clean one is not touched.
    With `-`, the masked text of stdin goes to stdout.
    """
    leaks: list[Leak] = []
    errors: list[CassetteError] = []
    searched = 0
    for source in some_sources(source_files(paths, copies=True), errors):
        # Each file is judged alone, so that its result does not depend on what else was named.
        redactor = run_redactor(redact, keep)
        try:
            if check:
                leaks += find_leaks(source.document, redactor)
            else:
                leaks += _scrub_file(source.document, redactor)
            searched += 1
        except CassetteError as error:
            errors.append(error)
    if check or STDIN not in paths:
        print_leaks(leaks, as_json=output_format == "json")
    if searched:
        summarise(leaks, searched, masked=not check)
    fail_on(errors)
    if check and leaks:
        raise typer.Exit(EXIT_FOUND)


def _scrub_file(document: Document, redactor: Redactor) -> list[Leak]:
    result = scrub(document, redactor)
    if document.file == STDIN:
        sys.stdout.buffer.write(result.text.encode())
    elif result.leaks:
        rewrite(document, result.text, result.body_files)
    return result.leaks
