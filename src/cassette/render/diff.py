"""A `diff` report for people: as tables, or as a pull request comment in the same words."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import msgspec
from msgspec import UNSET

from cassette.compare.hidden_changes import hidden_difference, is_unseen
from cassette.compare.report import (
    DiffReport,
    Notice,
    ReportedDifference,
    SharedCause,
    SummaryIssue,
)
from cassette.render.columns import Column
from cassette.render.markdown import code_span, print_comment
from cassette.render.output import count
from cassette.render.styled import Styled, print_line, print_table
from cassette.values.json import Json

_MOST_WRAPPED = 300
_SIGNS = {"old": "-", "new": "+", "words": "", "note": ""}
_STYLES = {"old": "red", "new": "green", "note": "dim"}
_COLUMNS = [Column("Path", least=24), Column("Change"), Column(""), Column("Values", least=24)]
_MARKED = re.compile(r"(\[-.*?-\]|\{\+.*?\+\})")
_MARK_STYLES = {"[-": "red", "{+": "green"}

_MARKDOWN_SIGNS = {"old": "− ", "new": "+ ", "words": "", "note": ""}

Role = Literal["old", "new", "words", "note"]
Line = tuple[Role, str]

_MOST_POSITIONS = 12
_MOST_FILES = 3
_LONGEST_VALUE = 300


def print_report(report: DiffReport) -> None:
    """Print a table for each session or file, then the remarks and the verdict."""
    for cause in report.causes or ():
        parts = _MARKED.split(_cause(cause, whole=not sys.stdout.isatty()))
        print_line(*((part, _MARK_STYLES.get(part[:2], "")) for part in parts))
        print_line((f"  in {_some_files(cause)}\n", "dim"))
    for differences in _by_file(report):
        print(_heading(differences[0]))
        rows = _rows(differences, whole=not sys.stdout.isatty())
        print_table(_COLUMNS, rows, wrap=len(report.diffs) <= _MOST_WRAPPED)
        print()
    for label, sentence in _remarks(report):
        print_line((f"{label}: {sentence}", "yellow"))
    print_line((_verdict(report), "green" if report.status == "match" else "red"))


def _by_file(report: DiffReport) -> Iterator[list[ReportedDifference]]:
    """The differences that no shared cause tells, by file and session."""
    own = (difference for difference in report.diffs if difference.cause is UNSET)
    for _, group in groupby(own, lambda difference: (difference.file, difference.session_id)):
        yield list(group)


def _cause(cause: SharedCause, *, whole: bool) -> str:
    reach = f"{count(cause.calls, 'call')} in {count(len(cause.files), 'tape')}"
    return _cut(legible(f"{reach}: {cause.place}, {cause.change}"), whole)


def _some_files(cause: SharedCause) -> str:
    files = ", ".join(cause.files[:_MOST_FILES])
    if len(cause.files) > _MOST_FILES:
        files += f" and {len(cause.files) - _MOST_FILES:,} more"
    return legible(files)


def _rows(differences: list[ReportedDifference], *, whole: bool) -> Iterator[list[Styled]]:
    """A row for each line of a difference. Only its first row has the path and the change."""
    for difference in differences:
        path = legible(difference.field_path)
        lead: list[Styled]
        if difference.allowed:
            lead = [[(path, "dim")], [(_change(difference), "dim")]]
        else:
            lead = [[(path, "bold")], [(_change(difference), "yellow")]]
        for role, text in _details(difference, whole=whole):
            if role == "words" and not difference.allowed:
                parts = _MARKED.split(text)
                yield [*lead, [], [(part, _MARK_STYLES.get(part[:2], "")) for part in parts]]
            else:
                style = "dim" if difference.allowed else _STYLES[role]
                yield [*lead, [(_SIGNS[role], style)], [(text, style)]]
            lead = [[], []]


def print_markdown(report: DiffReport) -> None:
    """Print a pull request comment. Users' text stands only in code spans."""
    print(f"### cassette diff: {report.status}\n\n{code_span(_verdict(report))}")
    print_comment(_markdown_lines(report))


def _markdown_lines(report: DiffReport) -> Iterator[str]:
    remarks = _remarks(report)
    if remarks or report.causes:
        yield ""
    for cause in report.causes or ():
        yield f"- {code_span(_cause(cause, whole=False))}<br>in {code_span(_some_files(cause))}"
    for label, sentence in remarks:
        yield f"- **{label}:** {code_span(sentence)}"
    for differences in _by_file(report):
        heading = code_span(_heading(differences[0]))
        yield f"\n{heading}\n\n| Path | Change | Values |\n|---|---|---|"
        for difference in differences:
            lines = _details(difference, whole=False)
            values = "<br>".join(_MARKDOWN_SIGNS[role] + code_span(text) for role, text in lines)
            cells = (code_span(legible(difference.field_path)), _change(difference), values)
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def legible(text: str) -> str:
    """One line, with whatever would not show on a screen spelled out."""
    if text.isascii() and text.isprintable():
        return text
    hidden = set(filter(is_unseen, text))
    if not unicodedata.is_normalized("NFC", text):
        hidden.update(filter(unicodedata.combining, text))
    if not hidden:
        return text
    return text.translate({ord(character): _escaped(character) for character in hidden})


def _escaped(character: str) -> str:
    return ascii(character)[1:-1]


def _details(difference: ReportedDifference, *, whole: bool) -> list[Line]:
    """The lines that show a difference's values, and then its notes.

    Unless `whole`, long values are shortened, and a word diff stands for its two texts.
    """
    old, new = difference.reference_value, difference.candidate_value
    lines: list[Line] = []
    if difference.kind == "moved":
        lines.append(("words", f"from position {old} to {new}"))
    elif difference.kind == "reordered":
        moves = [f"{i}→{j}" for i, j in zip(old, new, strict=True)]
        left_out = len(moves) - _MOST_POSITIONS
        if not whole and left_out > 0:
            moves = [*moves[:_MOST_POSITIONS], f"and {left_out:,} more"]
        lines.append(("words", f"the same items in another order: {', '.join(moves)}"))
    else:
        escapes = _escapes(old, new)
        if difference.word_diff:
            lines.append(("words", _cut(legible(difference.word_diff.translate(escapes)), whole)))
        if whole or not difference.word_diff:
            if old is not UNSET:
                lines.append(("old", _value(old, escapes, whole)))
            if new is not UNSET:
                lines.append(("new", _value(new, escapes, whole)))
    notes = _notes(difference)
    if notes:
        lines.append(("note", legible("; ".join(notes))))
    return lines


def _notes(difference: ReportedDifference) -> list[str]:
    notes = []
    if difference.note:
        notes.append(difference.note)
    if difference.summary_id:
        notes.append(f"summary {difference.summary_id}")
    if difference.similarity is not UNSET:
        notes.append(f"similarity {difference.similarity:.2f}")
    if difference.allowed:
        notes.append(f"allowed: {difference.reason}")
    return notes


def _escapes(old: Json, new: Json) -> dict[int, str]:
    """Escapes for the characters that set apart two texts which look alike."""
    if type(old) is not str or type(new) is not str:
        return {}
    if old == new or not hidden_difference(old, new):
        return {}
    escapes = {}
    for character in set(old + new):
        if not character.isascii() and old.count(character) != new.count(character):
            escapes[ord(character)] = _escaped(character)
    return escapes


def _value(value: Json, escapes: dict[int, str], whole: bool) -> str:
    text = msgspec.json.encode(value).decode()
    if not whole and len(text) > _LONGEST_VALUE:
        text = msgspec.json.encode(_without_empty_fields(value)).decode()
    if escapes:
        text = text.translate(escapes)
    return _cut(legible(text), whole)


def _without_empty_fields(value: Json) -> Json:
    """The value less its null and empty fields, which would crowd out what an event says."""
    if isinstance(value, list):
        return [_without_empty_fields(item) for item in value]
    if not isinstance(value, dict):
        return value
    members = {key: _without_empty_fields(member) for key, member in value.items()}
    return {key: member for key, member in members.items() if member not in (None, {}, [])}


def _cut(text: str, whole: bool) -> str:
    if whole or len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[:_LONGEST_VALUE]}…"


def _change(difference: ReportedDifference) -> str:
    return "allowed" if difference.allowed else difference.kind


def _heading(difference: ReportedDifference) -> str:
    """Where a run of differences lies, and which side is which."""
    parts = []
    if difference.file:
        parts.append(difference.file)
    if difference.session_id is not None:
        parts.append(f"session {difference.session_id}")
    parts.append(f"{difference.reference_backend} (-) against {difference.candidate_backend} (+)")
    return legible(": ".join(parts))


def _remarks(report: DiffReport) -> list[tuple[str, str]]:
    """What is said below the differences: a label and a sentence each."""
    remarks = [(f"summary {issue.type}", _sentence(issue)) for issue in report.summary_issues]
    remarks += [("limit", _sentence(notice)) for notice in report.violations]
    remarks += [("warning", _sentence(notice)) for notice in report.warnings]
    return remarks


def _sentence(remark: Notice | SummaryIssue) -> str:
    parts = []
    if remark.file:
        parts.append(remark.file)
    if remark.side:
        parts.append(f"{remark.backend} ({remark.side}) at {remark.field_path}")
    parts.append(remark.message)
    return legible(": ".join(parts))


def _verdict(report: DiffReport) -> str:
    """The closing sentence: match or mismatch, and how much of what was found."""
    allowed = sum(difference.allowed for difference in report.diffs)
    parts = []
    if report.diffs:
        parts.append(count(len(report.diffs) - allowed, "difference"))
    else:
        parts.append("no differences")
    if allowed:
        parts.append(f"{allowed:,} allowed")
    if report.summary_issues:
        parts.append(count(len(report.summary_issues), "summary issue"))
    if report.violations:
        parts.append(f"{count(len(report.violations), 'limit')} passed")
    if report.warnings:
        parts.append(count(len(report.warnings), "warning"))
    sides = f"{report.reference_backend} and {report.candidate_backend}"
    outcome = "Match" if report.status == "match" else "Mismatch"
    return legible(f"{outcome} between {sides}: {', '.join(parts)}.")
