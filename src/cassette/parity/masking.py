"""Masks the secrets in a parity report, whose cases may have written some."""

from cassette.compare.masking import masked_report
from cassette.compare.report import DiffReport
from cassette.parity.report import ParityReport
from cassette.redact import Redactor


def mask_report(report: ParityReport, redactor: Redactor) -> None:
    naming_cases = [report.known_drift_cases, report.resolved_drift_cases]
    if report.self_test:
        tried = report.self_test
        naming_cases += [tried.missed, tried.false_alarm_cases, tried.untested]
    for names in naming_cases:
        names[:] = map(redactor.text, names)
    for case in report.cases:
        # A stored session's case is named after its ids.
        case.case_id = redactor.text(case.case_id)
        case.session_id = redactor.json(case.session_id)
        case.unknown_drift = list(map(redactor.text, case.unknown_drift))
        case.description = redactor.text(case.description)
        for at, comparison in enumerate(case.comparisons):
            if isinstance(comparison, DiffReport):
                case.comparisons[at] = masked_report(comparison, redactor)
            else:
                comparison.reason = redactor.text(comparison.reason)
        for backend in case.backends:
            if backend.written:
                backend.written = masked_report(backend.written, redactor)
            for fault in backend.faults:
                fault.message = redactor.text(fault.message)
                fault.field_path = redactor.json(fault.field_path)
                fault.traceback = redactor.json(fault.traceback)
