"""Masks the secrets in a finished report.

Values are compared as they are and masked afterwards, so two secrets that differ still do.
"""

from msgspec import UNSET
from msgspec.structs import replace

from cassette.compare.hidden_changes import word_diff
from cassette.compare.report import DiffReport, Notice, ReportedDifference, SummaryIssue
from cassette.errors import CassetteError
from cassette.redact import Redactor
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
    old = redactor.member(name, difference.reference_value)
    new = redactor.member(name, difference.candidate_value)
    masked = replace(
        difference,
        file=redactor.member("", difference.file),
        field_path=redactor.text(difference.field_path),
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
