"""`cassette lint`: finds faults in fixtures and tapes."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from cassette.cli.options import EXIT_FOUND, FullReading, Ignore, Keep, Mask, Redact
from cassette.cli.reading import each_source
from cassette.errors import CassetteError
from cassette.fixtures.model import Fixture
from cassette.fixtures.schema import MCP_FAKES
from cassette.formats.detect import read_tape
from cassette.formats.text.documents import decode_text, parse_document
from cassette.http.messages import Request
from cassette.lint.baseline import Baseline, baseline_text, read_baseline
from cassette.lint.registry import RULES, choose_rules
from cassette.lint.run import LintReport, LintRun, TapeLintOptions
from cassette.redact import Redactor
from cassette.render.lint import print_report
from cassette.render.lint_patch import print_patch
from cassette.render.output import count, say, warn
from cassette.render.progress import track
from cassette.store.credentials import run_redactor
from cassette.store.files import (
    STDIN,
    read_bytes,
    read_document,
    reporting,
    rewrite,
    write_atomically,
)
from cassette.store.sources import Source, load_sources, source_files

if TYPE_CHECKING:
    from cassette.lint.traffic import Traffic

EXAMPLE = "cassette lint fixtures/"

_HOURS = {"h": 1, "": 24, "d": 24, "w": 7 * 24, "y": 365 * 24}


def command(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH...", help="Fixture files, tapes, or folders of them."),
    ] = None,
    select: Annotated[
        list[str] | None,
        Option("--select", metavar="RULE", help="Run only these rules; `all` runs every one."),
    ] = None,
    extend_select: Annotated[
        list[str] | None, Option("--extend-select", metavar="RULE", help="Also run these rules.")
    ] = None,
    ignore_rule: Annotated[
        list[str] | None, Option("--ignore-rule", metavar="RULE", help="Do not run these rules.")
    ] = None,
    explain: Annotated[
        str | None, Option("--explain", metavar="RULE", help="Describe a rule, or `all`, and exit.")
    ] = None,
    fix: Annotated[
        bool, Option("--fix", help="Make the edits that cure a finding and break nothing.")
    ] = False,
    diff: Annotated[
        bool, Option("--diff", help="Print those edits as a patch, and change no file.")
    ] = False,
    baseline: Annotated[
        str | None,
        Option("--baseline", metavar="FILE", help="Report only findings that this file lacks."),
    ] = None,
    update_baseline: Annotated[
        bool, Option("--update-baseline", help="Accept today's findings into the baseline file.")
    ] = False,
    requests: Annotated[
        str | None,
        Option(
            "--requests",
            metavar="FILE",
            help="Put the requests of this tape or JSON Lines file to the fixtures.",
        ),
    ] = None,
    full_reading: FullReading = False,
    max_age: Annotated[
        str | None,
        Option("--max-age", metavar="AGE", help="Report calls older than this: 90d, 6w, 12h."),
    ] = None,
    ignore: Ignore = None,
    mask: Mask = None,
    redact: Redact = None,
    keep: Keep = None,
    in_full: Annotated[
        bool, Option("--all", help="List every finding, not three of each cause.")
    ] = False,
    output_format: Annotated[
        Literal["table", "json", "sarif", "github"],
        Option("--format", help="For people, programs, code scanning or GitHub annotations."),
    ] = "table",
) -> None:
    """Find faults in fixtures and tapes.

    Reports fixtures that diverge, loop or can never be served, and tapes that leak or will miss.
    Fixtures are judged as one list, in load order, by asking the matcher that serves them.
    A fixture excuses itself with "_lint_ignore": ["RULE"].
    """
    if explain is not None:
        from cassette.render.lint_manual import print_manual

        print_manual(explain)
        return
    if not paths:
        raise CassetteError(f"name a fixture file, a tape or a folder, as in `{EXAMPLE}`")
    if fix and not diff and STDIN in paths:
        raise CassetteError("--fix cannot change stdin; use --diff")
    if update_baseline and baseline is None:
        raise CassetteError("--update-baseline needs --baseline FILE")
    for name in ignore or ():
        if name in RULES:
            raise CassetteError(f"--ignore takes a request's path; use --ignore-rule {name}")

    # Whatever can be refused is read first, so that a refusal changes no file.
    rules = choose_rules(select or [], extend_select or [], ignore_rule or [])
    tape_options = TapeLintOptions(
        ignore=tuple(ignore or ()),
        masks=tuple(mask or ()),
        new_redactor=partial(run_redactor, redact, keep),
        now=datetime.now(UTC),
        max_age=_parse_age(max_age),
    )
    redactor = run_redactor(redact, keep)
    accepted = _load_baseline(baseline, update_baseline)
    traffic = _read_traffic(requests, run_redactor(redact, keep), full_reading)
    run = LintRun(rules, tape_options)
    for source in _read_sources(paths, run.broken):
        if source.tape is None:
            run.add_fixtures(source.document)
        else:
            run.add_tape(source.document, source.tape)
    if traffic and not run.documents:
        raise CassetteError("--requests needs fixtures to put the requests to")

    if diff:
        for before, after in run.fix(_track_fixing):
            mark = _byte_order_mark(before.file)
            print_patch(before.file, mark + before.text, mark + after.text)
    elif fix:
        for before, after in run.fix(_track_fixing):
            rewrite(before, after.text, {})
    run.finish(_track_linting, traffic)
    report = run.report
    if baseline is not None and update_baseline and not diff:
        write_atomically(baseline, baseline_text(report.findings))
        report.accept_all()
    elif accepted is not None:
        report.apply_baseline(accepted)

    if diff:
        left = count(len(report.findings), "finding")
        say(f"--fix would make {count(report.fixed or 0, 'edit')}, and leave {left}.")
    else:
        _print(report, output_format, redactor, in_full)
    if report.findings or (diff and report.fixed):
        raise typer.Exit(EXIT_FOUND)


def _read_sources(paths: list[str], broken: list[CassetteError]) -> Iterator[Source]:
    """Each file once, in load order. The error of one that cannot be read goes to `broken`."""
    seen: set[tuple[int, int]] = set()
    for path in paths:
        if path != STDIN:
            # A path that is not there stops the command; it is no finding.
            with reporting("read it", path):
                os.stat(path)
        listed = [file for file, _ in source_files([path])]
        files = [(file, False) for file in listed if _is_first_sight(file, seen)]
        has_content = len(files) < len(listed)
        broken_before = len(broken)
        for source in each_source(files, broken):
            file = source.document.file
            # An empty YAML file is a tape with no calls yet.
            if source.document.value is None and file != path and file.lower().endswith(".json"):
                broken.append(CassetteError("this file is empty", file))
                continue
            if _has_entries(source):
                has_content = True
            yield source
        if not has_content and len(broken) == broken_before:
            raise CassetteError("nothing to lint: there is no fixture or recorded call here", path)


def _has_entries(source: Source) -> bool:
    if source.tape is None:
        return source.document.has(MCP_FAKES) or source.document.value.get("fixtures") != []
    return bool(source.tape.records)


def _is_first_sight(file: str, seen: set[tuple[int, int]]) -> bool:
    """Whether the file is new to `seen`. Loaded twice, it would hide its own fixtures."""
    try:
        status = os.stat(file)
    except OSError:
        return True
    identity = (status.st_dev, status.st_ino)
    if identity in seen:
        return False
    seen.add(identity)
    return True


def _byte_order_mark(file: str) -> str:
    """The mark that opens a UTF-8 file, if one does. Its text lacks it, and `patch` does not."""
    # A pipe cannot be read twice.
    if file != STDIN and os.path.isfile(file) and read_bytes(file).startswith(BOM_UTF8):
        return BOM_UTF8.decode()
    return ""


def _read_traffic(file: str | None, redactor: Redactor, full_reading: bool) -> "Traffic | None":
    """The chat and embedding requests in the file that `--requests` names."""
    if file is None:
        return None

    from cassette.fixtures.requests import FixtureRequest, read_request
    from cassette.lint.traffic import Traffic

    requests = _requests_in(file)
    readable = [each for each in requests if isinstance(read_request(each, ""), FixtureRequest)]
    if not readable:
        raise CassetteError("--requests found no chat or embedding request in it", file)
    others = len(requests) - len(readable)
    if others:
        warn(f"{file}: {count(others, 'request')} left out, being neither chat nor embedding")
    return Traffic(readable, redactor, full_reading)


def _requests_in(file: str) -> list[Request]:
    from cassette.formats.requests import read_requests

    if os.path.isdir(file):
        return [record.request for record in load_sources([file]).records]
    data = read_bytes(file)
    try:
        tape = read_tape(parse_document(data, file))
        if tape:
            return [record.request for record in tape.records]
    except CassetteError:
        # Several lines of JSON are no one document.
        named_json = file.lower().endswith((".json", ".jsonl", ".ndjson"))
        if not named_json and not data.lstrip().startswith(b"{"):
            raise
    return read_requests(decode_text(data, file), file)


def _parse_age(text: str | None) -> timedelta | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([hdwy]?)", text)
    if found is None:
        raise CassetteError(f"--max-age {text}: give days, or an age such as 12h, 90d, 6w or 1y")
    number, unit = found.groups()
    return timedelta(hours=float(number) * _HOURS[unit])


def _load_baseline(file: str | None, updating: bool) -> Baseline | None:
    """The baseline, if any. One about to be replaced is read too, in case it is something else."""
    if file is None:
        return None
    if os.path.exists(file):
        return read_baseline(read_document(file))
    if updating:
        return None
    raise CassetteError("there is no such baseline; add --update-baseline to write it", file)


def _track_linting(fixtures: list[Fixture]) -> Iterable[Fixture]:
    return track(fixtures, "Linting", len(fixtures))


def _track_fixing(fixtures: list[Fixture]) -> Iterable[Fixture]:
    return track(fixtures, "Trying fixes", len(fixtures))


def _print(report: LintReport, output_format: str, redactor: Redactor, in_full: bool) -> None:
    if output_format == "table":
        print_report(report, redactor.text, in_full=in_full)
    else:
        from cassette.render.lint_data import print_data

        print_data(report, output_format, redactor.text)
