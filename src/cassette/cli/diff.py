"""`cassette diff`: whether two backends, documents, tapes or folders hold the same."""

import gc
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from cassette.cli.diff_inputs import (
    DiffInput,
    inputs_in,
    is_archive,
    is_changed_input,
    is_input_name,
    open_input,
    open_old_input,
)
from cassette.cli.options import EXIT_FOUND, Ignore, Keep, Mask, Redact
from cassette.cli.reading import fail_on
from cassette.compare.allow import MAX_ALLOWED_RATIO, MAX_RULES, AllowRule, read_rules
from cassette.compare.documents import compare_documents
from cassette.compare.report import DiffReport, Notice
from cassette.compare.verdict import DiffOptions, joined, one_sided
from cassette.errors import CassetteError
from cassette.render.output import print_json
from cassette.render.progress import track
from cassette.store.files import STDIN, read_document
from cassette.values.paths import parse_path

if TYPE_CHECKING:
    from cassette.redact import Redactor

EXAMPLE = "cassette diff a.json b.json"

_Names = tuple[str, str]
_Compare = Callable[[DiffInput, DiffInput, _Names], DiffReport]
# Gives a file's name in the report, and the report on it; None for a file that is passed over.
_ReportOn = Callable[[str], tuple[str, DiffReport] | None]


def command(
    a: Annotated[str, Argument(metavar="A", help="The reference: a file or a folder.")],
    b: Annotated[str | None, Argument(metavar="B", help="The candidate.")] = None,
    since: Annotated[
        str | None,
        Option(
            "--since",
            metavar="REVISION",
            help="Compare the tapes at A with their state at this git revision. Give no B.",
        ),
    ] = None,
    allow: Annotated[
        str | None,
        Option(
            "--allow",
            metavar="FILE",
            help="A JSON or YAML list of allowed differences: path, reason, backend_pair.",
        ),
    ] = None,
    ignore: Ignore = None,
    correspond: Annotated[
        list[str] | None,
        Option(
            "--correspond",
            metavar="PATH",
            help="The values at this path are ids: they may differ, but must pair one to one.",
        ),
    ] = None,
    exact: Annotated[
        bool, Option("--exact", help="Forgive no id or time, as when checking a copy.")
    ] = False,
    summary_similarity: Annotated[
        float | None,
        Option(
            "--summary-similarity",
            metavar="X",
            min=0,
            max=1,
            help="Tolerate summary texts whose token Jaccard score is at least X.",
        ),
    ] = None,
    max_rules: Annotated[
        int, Option("--max-rules", metavar="N", min=0, help="Fail with more allow rules than this.")
    ] = MAX_RULES,
    max_allowed_ratio: Annotated[
        float,
        Option(
            "--max-allowed-ratio",
            metavar="X",
            min=0,
            max=1,
            help="Fail if rules allow a greater share of the compared fields.",
        ),
    ] = MAX_ALLOWED_RATIO,
    plain: Annotated[
        bool, Option("--plain", help="Compare snapshots as plain data, ids and times included.")
    ] = False,
    mask: Mask = None,
    redact: Redact = None,
    keep: Keep = None,
    output_format: Annotated[
        Literal["table", "json", "markdown"],
        Option("--format", help="A table for people, one JSON report, or a pull request comment."),
    ] = "table",
) -> None:
    """Compare two backend snapshots, tapes, documents or folders.

    Generated ids and times may differ as long as they tell the same story.
    Secrets are masked in the report.
    """
    # Comparing makes few cycles, so a collection would mostly walk what is still in use.
    gc.disable()
    if (b is None) == (since is None):
        raise CassetteError("give two paths to compare, or --since REVISION and one path")
    if [a, b, allow].count(STDIN) > 1:
        raise CassetteError("only one input can come from stdin")
    rules: tuple[AllowRule, ...] = ()
    if allow:
        rules = read_rules(read_document(allow).value, allow)
    options = DiffOptions(
        rules=rules,
        ignore=tuple(map(parse_path, ignore or ())),
        summary_similarity=summary_similarity,
        max_rules=max_rules,
        max_allowed_ratio=max_allowed_ratio,
        plain=plain,
        masks=tuple(mask or ()),
        exact=exact,
        correspond=tuple(map(parse_path, correspond or ())),
    )
    new_redactor = partial(_redactor, redact, keep)
    for_report = cache(new_redactor)
    compare = partial(
        _compare_inputs, options=options, new_redactor=new_redactor, for_report=for_report
    )
    errors: list[CassetteError] = []
    if b is None:
        report = _compare_since(str(since), a, compare, options, errors)
    elif os.path.isdir(a) or os.path.isdir(b):
        report = _compare_folders(a, b, compare, options, errors)
    else:
        report = compare(open_input(a, plain=plain), open_input(b, plain=plain), _names(a, b))
    if report.diffs or report.summary_issues or report.warnings:
        from cassette.compare.masking import masked_report

        report = masked_report(report, for_report())
    # With a file unread, there is no telling whether the folders match.
    if report.status == "mismatch" or not errors:
        _print(report, output_format, by_cause=b is None)
    fail_on(errors)
    if report.status == "mismatch":
        raise typer.Exit(EXIT_FOUND)


def _print(report: DiffReport, output_format: str, *, by_cause: bool) -> None:
    if by_cause:
        from cassette.compare.causes import note_shared_causes

        note_shared_causes(report)
    if output_format == "json":
        print_json([report])
    elif output_format == "markdown":
        from cassette.render.diff import print_markdown

        print_markdown(report)
    else:
        from cassette.render.diff import print_report

        print_report(report)


def _names(a: str, b: str) -> _Names:
    """The shortest names that tell the two apart: `out/sqlite.json` is `sqlite`."""
    a, b = _printable(a), _printable(b)
    if _stem(a) == _stem(b):
        return a, b
    return _stem(a), _stem(b)


def _stem(path: str) -> str:
    name = os.path.basename(os.path.abspath(path))
    return os.path.splitext(name)[0]


def _printable(path: str) -> str:
    """The path with a replacement for each byte that is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def _compare_inputs(
    old: DiffInput,
    new: DiffInput,
    names: _Names,
    *,
    options: DiffOptions,
    new_redactor: Callable[[], "Redactor"],
    for_report: Callable[[], "Redactor"],
) -> DiffReport:
    if old.records is None and new.records is None:
        report = compare_documents(old.value, new.value, options, names)
        if report.diffs:
            from cassette.compare.masking import learn_from_context

            learn_from_context(report, [old.value, new.value], for_report())
        return report
    if old.records is None or new.records is None:
        if old.records is None:
            tape, other = new, old
        else:
            tape, other = old, new
        if tape.blank:
            raise CassetteError("this file is empty", tape.file)
        raise CassetteError(
            f"this is no tape, so it cannot be compared with {tape.file}", other.file
        )

    from cassette.compare.tapes import compare_tapes

    return compare_tapes(old.records, new.records, options, names, new_redactor(), track)


def _redactor(redact: list[str] | None, keep: list[str] | None) -> "Redactor":
    from cassette.store.credentials import run_redactor

    return run_redactor(redact, keep)


def _compare_folders(
    a: str, b: str, compare: _Compare, options: DiffOptions, errors: list[CassetteError]
) -> DiffReport:
    """The report on the files that can be compared. The others add to `errors`."""
    for folder, other in ((a, b), (b, a)):
        if not os.path.isdir(folder):
            raise CassetteError(f"this is no folder, but {other} is; give two of a kind", folder)
    olds, news = inputs_in(a), inputs_in(b)
    if not olds and not news:
        raise CassetteError(f"found no JSON or YAML file in {a} or {b}")
    names = _names(a, b)

    def report_on(file: str) -> tuple[str, DiffReport]:
        shown = _printable(file)
        if file not in olds or file not in news:
            return shown, one_sided(shown, names, options, in_reference=file in olds)
        old = open_input(os.path.join(a, file), plain=options.plain)
        new = open_input(os.path.join(b, file), plain=options.plain)
        return shown, compare(old, new, names)

    return joined(_reports(olds | news, report_on, errors), names)


def _reports(
    files: set[str], report_on: _ReportOn, errors: list[CassetteError]
) -> Iterator[tuple[str, DiffReport]]:
    """The files' reports, in order. A file that cannot be read adds to `errors`."""
    for file in track(sorted(files), "Comparing", len(files)):
        try:
            reported = report_on(file)
        except CassetteError as error:
            # A new error, since this one's traceback holds on to the file's content.
            errors.append(CassetteError(error.cause, error.file or file, error.line))
        else:
            if reported:
                yield reported
        gc.collect(0)


def _compare_since(
    since: str, path: str, compare: _Compare, options: DiffOptions, errors: list[CassetteError]
) -> DiffReport:
    """Compare the tapes and snapshots at `path` with their state at a revision."""
    from cassette.store.revisions import Revision

    revision = Revision(since, path)
    olds = revision.files()
    changed = revision.changed_files()
    if not olds and not changed:
        raise CassetteError(f"git knows no such file or folder, now or at {since}", path)
    renames = {new: old for new, old in revision.renames().items() if is_input_name(new)}
    renames = {new: old for new, old in renames.items() if is_input_name(old)}
    names = (_printable(since), "now")
    is_named = os.path.isfile(path)
    # Whether a file that is no tape has changed. It may hold the body of a tape's call.
    others_changed = is_named

    def file_of(name: str) -> str:
        return os.path.relpath(os.path.join(revision.folder, name))

    def report_on(name: str) -> tuple[str, DiffReport] | None:
        nonlocal others_changed
        file = file_of(name)
        old = new = None
        if is_named or is_changed_input(revision, name, file):
            was = renames.get(name, name)
            old_file = file_of(was)
            if was in olds:
                old = open_old_input(revision, was, f"{since}:{old_file}", plain=options.plain)
            if os.path.exists(file):
                new = open_input(file, plain=options.plain)
        if not is_named and not any(side and side.is_recording for side in (old, new)):
            others_changed = True
            return None
        shown = _printable(file)
        if not (old and new):
            return shown, one_sided(shown, names, options, in_reference=old is not None)
        report = compare(old, new, names)
        if name in renames:
            message = f"renamed from {_printable(old_file)}"
            report.warnings.append(Notice(type="renamed", message=message))
        return shown, report

    def all_reports() -> Iterator[tuple[str, DiffReport]]:
        yield from _reports(changed.difference(renames.values()), report_on, errors)
        # A file that cannot be read may be such a body too.
        if others_changed or errors:
            unchanged = {name for name in olds - changed if is_named or is_archive(file_of(name))}
            yield from _reports(unchanged, report_on, errors)

    return joined(all_reports(), names)
