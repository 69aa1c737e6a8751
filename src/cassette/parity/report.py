"""What a run finds, and the report that `cassette parity --format json` prints."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from cassette.compare.report import DiffReport
from cassette.parity.operations import Case

Status = Literal["match", "mismatch", "skipped", "not_applicable"]

NOT_SELECTED = "not selected with --case"


class Fault(Struct, omit_defaults=True):
    """An `error` that a backend raised, or an invariant that its snapshot breaks."""

    type: str
    message: str
    field_path: str | None = None
    exception: str | None = None
    traceback: str | None = None


class BackendResult(Struct):
    """One backend in one case. `written` compares what the case wrote with what came back.

    `symptoms` name each thing that is wrong, and `reuse_only` those that go away when the session
    is loaded anew before each write.
    """

    name: str
    status: Status
    reason: str | None = None
    faults: list[Fault] = []
    written: DiffReport | None = None
    symptoms: list[str] = []
    reuse_only: list[str] = []


def symptoms_in(report: DiffReport) -> Iterator[str]:
    """Each difference by its section or operation and its kind, such as `events-removed`."""
    for issue in report.summary_issues:
        yield f"summary-{issue.type}"
    for violation in report.violations:
        yield violation.type
    for difference in report.diffs:
        section, *rest = re.split(r"\W", difference.field_path)
        if difference.allowed or (section == "summary" and report.summary_issues):
            continue
        if section == "answers" and rest:
            yield f"{rest[0]}-answer"
        else:
            kind = "reordered" if difference.kind == "moved" else difference.kind
            yield f"{section.removeprefix('historical_')}-{kind}"


class NoComparison(Struct, kw_only=True):
    """What stands in for a candidate's report when either side has no snapshot."""

    status: Status
    reference_backend: str
    candidate_backend: str
    reason: str
    diffs: tuple[()] = ()
    summary_issues: tuple[()] = ()
    warnings: tuple[()] = ()


class CaseResult(Struct, kw_only=True):
    case_id: str
    description: str
    session_id: str | None
    status: Status
    reason: str | None = None
    known_drift: bool = False
    unknown_drift: list[str] = []
    suspects: list[str] = []
    comparisons: list[DiffReport | NoComparison] = []
    backends: list[BackendResult]


class BackendStatus(Struct):
    """A backend over all cases. `settings` are those that differ from its framework's defaults."""

    name: str
    status: Status
    reason: str | None
    settings: list[str] = []


class DetectionCount(Struct):
    """How often the self-test injected one kind of fault, and how often it was seen."""

    injected: int = 0
    detected: int = 0


class SelfTest(Struct):
    """The result of `--self-test`. Its lists name cases and backends.

    A rate is null if nothing was tried.
    """

    faults: dict[str, DetectionCount]
    detection_rate: float | None
    missed: list[str]
    self_comparisons: int
    false_alarms: int
    false_alarm_rate: float | None
    false_alarm_cases: list[str]
    untested: list[str]

    @property
    def passed(self) -> bool:
        return self.detection_rate == 1 and not self.false_alarms


class Exploration(Struct):
    """The result of `--explore`. `cases` are the divergences, each shrunk."""

    trajectories: int
    seed: int
    diverged: int
    cases: list[Case]


class ParityReport(Struct, kw_only=True):
    schema_version: int = 3
    reference_backend: str
    compared_backends: list[str]
    backend_statuses: list[BackendStatus]
    totals: dict[str, int]
    known_drift_cases: list[str] = []
    resolved_drift_cases: list[str] = []
    cases: list[CaseResult]
    self_test: SelfTest | UnsetType = UNSET
    exploration: Exploration | UnsetType = UNSET

    @property
    def is_empty(self) -> bool:
        """Whether nothing was played on every backend, so that there is no verdict."""
        if self.self_test or self.exploration:
            return False
        return not any(case.status in ("match", "mismatch") for case in self.cases)

    @property
    def failed(self) -> bool:
        """Whether the run fails. A self-test judges the comparison, and not the backends."""
        if self.self_test:
            return not self.self_test.passed
        if self.resolved_drift_cases:
            return True
        return any(case.status == "mismatch" and not case.known_drift for case in self.cases)


def report_of(
    settings: dict[str, list[str]], skipped: dict[str, str], cases: list[CaseResult]
) -> ParityReport:
    """`settings` has each backend that was played, and `skipped` the reason for each other."""
    names = list(settings)
    statuses = []
    for position, name in enumerate(names):
        status = _backend_status(name, (case.backends[position].status for case in cases))
        status.settings = settings[name]
        statuses.append(status)
    statuses += [BackendStatus(name, "skipped", reason) for name, reason in skipped.items()]
    counts = Counter(case.status for case in cases)
    return ParityReport(
        reference_backend=names[0],
        compared_backends=names[1:],
        backend_statuses=statuses,
        totals={
            "cases": len(cases),
            "matched": counts["match"],
            "mismatched": counts["mismatch"],
            "not_applicable": counts["not_applicable"],
            "skipped": counts["skipped"],
        },
        cases=cases,
    )


def _backend_status(name: str, statuses: Iterable[Status]) -> BackendStatus:
    """A backend's status over all cases: the weightiest that it has in any."""
    counts = Counter(statuses)
    status: Status
    if counts["mismatch"]:
        status = "mismatch"
    elif counts["match"]:
        return BackendStatus(name, "match", None)
    elif counts["not_applicable"]:
        status = "not_applicable"
    else:
        status = "skipped"
    return BackendStatus(name, status, f"in {counts[status]} of {counts.total()} cases")
