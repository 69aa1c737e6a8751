"""Masks the secrets in a finished report.

Two secrets that differ still do: snapshots are compared as they are, and tapes with numbered masks.
"""

from msgspec import UNSET
from msgspec.structs import replace

from cassette.compare.hidden_changes import word_diff
from cassette.compare.report import DiffReport, Notice, ReportedDifference, SummaryIssue
from cassette.errors import CassetteError
from cassette.http.messages import REDACTED
from cassette.redact import Redactor
from cassette.redact.masks import NUMBERED_MASK
from cassette.values.json import Json
from cassette.values.paths import parse_path

_ONLY_SECRETS = "a masked secret differs"


def masked_report(report: DiffReport, redactor: Redactor) -> DiffReport:
    return replace(
        report,
        diffs=[_masked_difference(difference, redactor) for difference in report.diffs],
        summary_issues=[_masked_issue(issue, redactor) for issue in report.summary_issues],
        warnings=[_masked_notice(notice, redactor) for notice in report.warnings],
        violations=[_masked_notice(notice, redactor) for notice in report.violations],
    )


def _masked_difference(difference: ReportedDifference, redactor: Redactor) -> ReportedDifference:
    name = _last_name(difference.field_path)
    old = redactor.member(name, _unnumbered(difference.reference_value))
    new = redactor.member(name, _unnumbered(difference.candidate_value))
    masked = replace(
        difference,
        file=redactor.member("", difference.file),
        field_path=redactor.text(_unnumbered(difference.field_path)),
        session_id=redactor.member("", difference.session_id),
        summary_id=redactor.member("", difference.summary_id),
        reference_value=old,
        candidate_value=new,
    )
    if difference.note:
        masked.note = redactor.text(difference.note)
    if old is difference.reference_value and new is difference.candidate_value:
        return masked
    # Marked words would show a secret in pieces, and without its name.
    masked.word_diff = word_diff(old, new)
    if old == new:
        masked.word_diff = UNSET
        masked.note = _ONLY_SECRETS
    return masked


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
    try:
        steps = parse_path(field_path)
    except CassetteError:
        return ""
    return next((step for step in reversed(steps) if isinstance(step, str)), "")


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
