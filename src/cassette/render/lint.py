"""The lint report for people: findings grouped by cause, then the strict-versus-relaxed table."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator

from cassette.errors import place
from cassette.fixtures.model import Fixture
from cassette.lint.comparison import OutcomeCounts, TurnRuleComparison
from cassette.lint.finding import SEVERITIES, Finding
from cassette.lint.run import LintReport
from cassette.render.columns import Column, print_columns
from cassette.render.output import console, count, visible

_EXAMPLES = 3
_SHOWN_IN_FULL = 20
_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}

# An indent, a text and its style. A dim line is cut on a terminal, and any other wrapped.
Line = tuple[int, str, str]


def print_report(report: LintReport, mask: Callable[[str], str], *, in_full: bool) -> None:
    """Prints the whole report. `mask` hides secrets in what is quoted from the files."""
    most = _EXAMPLES
    if in_full or len(report.findings) <= _SHOWN_IN_FULL:
        most = len(report.findings)
    lines: list[Line] = []
    for group in report.by_cause():
        lines += _group_lines(group, most, mask)
    _print_lines([*lines, *_summary(report)])
    if report.comparison and report.comparison.own_turn.requests:
        _print_comparison(report.comparison)


def _group_lines(group: list[Finding], most: int, mask: Callable[[str], str]) -> Iterator[Line]:
    first = group[0]
    size = f" ({len(group):,})" if len(group) > 1 else ""
    yield 0, f"{first.severity}[{first.rule}] {first.cause}{size}", _STYLES[first.severity]
    for finding in group[:most]:
        subject = finding.subject
        yield 2, place(subject.file, finding.line), "bold"
        if isinstance(subject, Fixture):
            excerpt = subject.layout.excerpt(subject.index, finding.path or ("match",))
        else:
            excerpt = subject.excerpt
        if excerpt:
            yield 4, f"│ {mask(excerpt)}", "dim"
        # The file has just been named, so its other fixtures need only their lines.
        yield 4, mask(finding.message).replace(f" {subject.file}:", " line "), ""
    rest = group[most:]
    if rest:
        files = count(len({finding.subject.file for finding in rest}), "file")
        yield 2, f"… and {len(rest):,} more in {files}; --all lists them", "italic"
    yield 0, "", ""


def _summary(report: LintReport) -> Iterator[Line]:
    severities = Counter(finding.severity for finding in report.findings)
    found = [count(severities[name], name) for name in SEVERITIES if name in severities]
    if found:
        yield 0, f"{', '.join(found)} among {_scope(report)}.", "bold"
    elif report.accepted:
        yield 0, f"No new findings among {_scope(report)}.", "bold green"
    else:
        yield 0, f"No findings among {_scope(report)}.", "bold green"
    if report.accepted:
        yield 0, f"The baseline accepts {count(report.accepted, 'finding')}.", ""
    if report.fixed is not None:
        yield 0, f"--fix made {count(report.fixed, 'edit')}.", ""
    elif any(finding.remedies for finding in report.findings):
        yield 0, "--fix may cure some of them; --diff shows its edits.", ""
    if report.findings:
        worst_group = report.by_cause()[0]
        yield 0, f"`cassette lint --explain {worst_group[0].rule}` explains a rule.", ""


def _scope(report: LintReport) -> str:
    """What was linted, as in "3 fixtures and 1 recorded call in 2 files"."""
    files = count(report.files, "file")
    entries = []
    if report.fixtures:
        entries.append(count(report.fixtures, "fixture"))
    if report.records:
        entries.append(count(report.records, "recorded call"))
    if not entries:
        return files
    return f"{' and '.join(entries)} in {files}"


def _print_comparison(comparison: TurnRuleComparison) -> None:
    if comparison.source == "requests":
        title = "the given requests"
    else:
        title = "each fixture's minimal request"
    _print_lines([(0, "", ""), (0, f"From the strict rule to the relaxed one: {title}", "bold")])
    titles = ("Requests", "Unchanged", "Miss→hit", "Hit→miss", "Other fixture")
    columns = [Column("Turn"), *(Column(title, numeric=True) for title in titles)]
    rows = [_row("own", comparison.own_turn), _row("1 or 2 off", comparison.off_turn)]
    print_columns(columns, rows)


def _row(title: str, counts: OutcomeCounts) -> list[str]:
    numbers = (
        counts.requests,
        counts.unchanged,
        counts.miss_to_hit,
        counts.hit_to_miss,
        counts.other_fixture,
    )
    return [title, *(f"{number:,}" for number in numbers)]


def _print_lines(lines: list[Line]) -> None:
    lines = [(indent, visible(text).replace("\n", "\\n"), style) for indent, text, style in lines]
    if not sys.stdout.isatty():
        sys.stdout.writelines([f"{' ' * indent}{text}\n" for indent, text, _ in lines])
        return

    from textwrap import wrap

    from rich.cells import cell_len, set_cell_size
    from rich.segment import Segment, Segments

    terminal = console()
    segments = []
    for indent, text, style in lines:
        room = max(terminal.width - indent, 20)
        if style == "dim" and cell_len(text) > room:
            text = set_cell_size(text[:room], room - 1) + "…"
        # A path stays in one piece, so that the terminal can open it.
        rows = wrap(text, room, break_long_words=False, break_on_hyphens=False) or [""]
        shown = "".join(f"{' ' * indent}{row}\n" for row in rows)
        segments.append(Segment(shown, terminal.get_style(style or "none")))
    terminal.print(Segments(segments), crop=False, end="")
