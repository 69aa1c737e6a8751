"""Masks the secrets in a finished report.

Two secrets that differ still do: snapshots are compared as they are, and tapes with numbered masks.
"""

import re
from functools import lru_cache
from types import NoneType

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from cassette.compare.hidden_changes import word_diff
from cassette.compare.report import DiffReport, Notice, ReportedDifference, SummaryIssue
from cassette.compare.snapshots import in_full
from cassette.errors import CassetteError
from cassette.http.messages import REDACTED
from cassette.redact import Redactor
from cassette.redact.looks import is_distinctive
from cassette.redact.masks import NUMBERED_MASK
from cassette.values.json import Json
from cassette.values.paths import Path, parse_path

_ONLY_SECRETS = "a masked secret differs"
# With no quote after it, this cannot be part of a key.
_POSITION = re.compile(r'\[\d+\](?!.*")')
_SCALARS = (str, int, float, NoneType, UnsetType)


def masked_report(report: DiffReport, redactor: Redactor) -> DiffReport:
    return replace(
        report,
        diffs=list(map(_DifferenceMasker(redactor).masked, report.diffs)),
        summary_issues=[_masked_issue(issue, redactor) for issue in report.summary_issues],
        warnings=[_masked_notice(notice, redactor) for notice in report.warnings],
        violations=[_masked_notice(notice, redactor) for notice in report.violations],
    )


def learn_from_context(report: DiffReport, documents: list[Json], redactor: Redactor) -> None:
    """A difference shows its values without the names nearby, which may tell a secret.

    To search the documents takes longer than to compare them, so only a likely value causes it.
    """
    values = (
        side for each in report.diffs for side in (each.reference_value, each.candidate_value)
    )
    if any(type(value) is str and " " not in value and is_distinctive(value) for value in values):
        for document in documents:
            redactor.learn_from_document(in_full(document))


class _DifferenceMasker:
    """Masks differences, and remembers its results: a fault of a backend shows in every event."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._scalar = lru_cache(maxsize=1024, typed=True)(self._member)
        self._text = lru_cache(maxsize=1024)(self._unnumbered_text)
        self._last_name = lru_cache(maxsize=1024)(_last_name)

    def masked(self, difference: ReportedDifference) -> ReportedDifference:
        field = _POSITION.sub("[0]", difference.field_path)
        name = self._last_name(field)
        old = self._value(name, self._without_named(difference, difference.reference_value))
        new = self._value(name, self._without_named(difference, difference.candidate_value))
        masked = replace(
            difference,
            file=self._scalar("", difference.file),
            session_id=self._value("", difference.session_id),
            summary_id=self._scalar("", difference.summary_id),
            reference_value=old,
            candidate_value=new,
        )
        if self._text(field) != field:
            masked.field_path = self._text(difference.field_path)
        if difference.note:
            masked.note = self._text(difference.note)
        if old == difference.reference_value and new == difference.candidate_value:
            return masked
        # Marked words would show a secret in pieces, and without its name.
        masked.word_diff = word_diff(old, new)
        if old == new:
            masked.word_diff = UNSET
            masked.note = _ONLY_SECRETS
        return masked

    def _without_named(self, difference: ReportedDifference, value: Json) -> Json:
        if value is UNSET or difference.kind == "moved" or not self._redactor.has_body_paths:
            return value
        return self._redactor.at_path(_steps(difference.field_path), value)

    def _value(self, name: str, value: Json) -> Json:
        if isinstance(value, _SCALARS):
            return self._scalar(name, value)
        return self._member(name, value)

    def _member(self, name: str, value: Json) -> Json:
        return self._redactor.member(name, _unnumbered(value))

    def _unnumbered_text(self, text: str) -> str:
        return self._redactor.text(_unnumbered(text))


def may_be_same(old: Json, new: Json) -> bool:
    """Whether two texts differ only where one of them came masked, so that nobody can tell."""
    if type(old) is not str or type(new) is not str or REDACTED not in old:
        return False
    if old == new or _unnumbered(old) != _unnumbered(new):
        return False
    numbers = zip(NUMBERED_MASK.findall(old), NUMBERED_MASK.findall(new), strict=True)
    return all(was == now or not was or not now for was, now in numbers)


def _unnumbered(value: Json) -> Json:
    """The value with plain masks; itself if it has no others."""
    plain = value
    if type(value) is str:
        plain = NUMBERED_MASK.sub(REDACTED, value)
    elif type(value) is list:
        plain = list(map(_unnumbered, value))
    elif type(value) is dict:
        plain = {_unnumbered(key): _unnumbered(member) for key, member in value.items()}
    return value if plain == value else plain


def _last_name(field_path: str) -> str:
    return next((step for step in reversed(_steps(field_path)) if isinstance(step, str)), "")


def _steps(field_path: str) -> Path:
    try:
        steps = parse_path(field_path)
    except CassetteError:
        return ()
    return tuple([step for step in steps if step is not None])


def _masked_issue(issue: SummaryIssue, redactor: Redactor) -> SummaryIssue:
    return replace(
        issue,
        file=redactor.member("", issue.file),
        session_id=redactor.member("", issue.session_id),
        summary_id=redactor.member("", issue.summary_id),
        field_path=redactor.text(issue.field_path),
        message=redactor.text(issue.message),
    )


def _masked_notice(notice: Notice, redactor: Redactor) -> Notice:
    return replace(
        notice,
        file=redactor.member("", notice.file),
        message=redactor.text(notice.message),
        field_path=redactor.member("", notice.field_path),
    )
