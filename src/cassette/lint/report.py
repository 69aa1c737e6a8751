"""What a run of the linter found, and the findings grouped by their cause."""

from msgspec import Struct

from cassette.lint.comparison import Comparison
from cassette.lint.finding import SEVERITIES, Finding
from cassette.lint.registry import RULES


class Report(Struct):
    """`accepted` counts the findings that a baseline hid; `fixed` the edits, if any were tried."""

    findings: list[Finding] = []
    fixtures: int = 0
    records: int = 0
    files: int = 0
    accepted: int = 0
    fixed: int | None = None
    comparison: Comparison | None = None

    def by_cause(self) -> list[list[Finding]]:
        """Worst first: by severity, then by rule, then by size."""
        groups: dict[tuple[str, str], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.rule, finding.cause), []).append(finding)
        return sorted(groups.values(), key=_badness)


def _badness(group: list[Finding]) -> tuple[int, int, int]:
    return SEVERITIES.index(group[0].severity), RULES.index(group[0].rule), -len(group)
