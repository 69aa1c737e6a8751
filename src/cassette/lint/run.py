"""One run of the linter, and its report.

The caller reads the files and hands them in. A tape is linted at once, so that only one is in
memory. Fixtures wait until all are there, since any of them may hide another.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.formats.text.documents import Document, parse_json_text
from cassette.http.messages import Tape
from cassette.lint.baseline import Baseline, new_findings
from cassette.lint.comparison import TurnRuleComparison
from cassette.lint.finding import SEVERITIES, Finding
from cassette.lint.fixture_set import FixtureSet, Progress
from cassette.lint.registry import BROKEN_FILE, RULES, WRONG_TURN, is_excused, load_rule
from cassette.lint.repair import edited_texts, find_repairs
from cassette.redact import Redactor

if TYPE_CHECKING:
    from cassette.lint.traffic import Traffic


class TapeLintOptions(Struct, frozen=True):
    """The settings that only the tape rules use."""

    ignore: tuple[str, ...]
    masks: tuple[str, ...]
    new_redactor: Callable[[], Redactor]
    now: datetime
    max_age: timedelta | None


class LintReport(Struct):
    """What a run found.

    `accepted` counts the findings that a baseline hid. `fixed` counts the edits, and is None
    if none were tried.
    """

    findings: list[Finding] = []
    fixtures: int = 0
    records: int = 0
    files: int = 0
    accepted: int = 0
    fixed: int | None = None
    comparison: TurnRuleComparison | None = None

    def apply_baseline(self, baseline: Baseline) -> None:
        new = new_findings(self.findings, baseline)
        self.accepted = len(self.findings) - len(new)
        self.findings = new

    def accept_all(self) -> None:
        self.accepted = len(self.findings)
        self.findings = []

    def by_cause(self) -> list[list[Finding]]:
        """The findings grouped by cause, worst first: by severity, then by rule, then by size."""
        groups: dict[tuple[str, str], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.rule, finding.cause), []).append(finding)
        return sorted(groups.values(), key=_badness)


def _badness(group: list[Finding]) -> tuple[int, int, int]:
    return SEVERITIES.index(group[0].severity), RULES.index(group[0].rule), -len(group)


class LintRun:
    """Collects the findings of the chosen rules: add each file, `fix` if wanted, then `finish`.

    `documents` are the fixture files. `broken` takes the errors of files that cannot be read.
    """

    def __init__(self, rules: frozenset[str], tape_options: TapeLintOptions) -> None:
        self.report = LintReport()
        self.documents: list[Document] = []
        self.broken: list[CassetteError] = []
        self._rules = rules
        self._tape_options = tape_options
        self._file_order: dict[str, int] = {}

    def add_fixtures(self, document: Document) -> None:
        self._note_file(document.file)
        self.documents.append(document)

    def add_tape(self, document: Document, tape: Tape) -> None:
        # Imported here, so that a run over fixtures alone starts sooner.
        from cassette.lint.tapes import TapeCase, lint_tape
        from cassette.matching.policies import Rules, View

        self._note_file(document.file)
        self.report.records += len(tape.records)
        options = self._tape_options
        view = View(Rules(ignore=options.ignore, masks=options.masks))
        redactor = options.new_redactor()
        case = TapeCase(document, tape.records, view, redactor, options.now, options.max_age)
        try:
            self.report.findings += lint_tape(case, self._rules)
        except CassetteError as error:
            self.broken.append(CassetteError(error.cause, document.file, error.line))

    def fix(self, progress: Progress = iter) -> list[tuple[Document, Document]]:
        """Edits the fixtures in memory until a whole pass finds no edit.

        Returns each changed file, before and after.
        """
        originals = self.documents
        self.report.fixed = 0
        while True:
            remedies = find_repairs(FixtureSet(self.documents).simulator, self._rules, progress)
            if not remedies:
                break
            self.report.fixed += len(remedies)
            texts = edited_texts(remedies)
            self.documents = [_with_new_text(document, texts) for document in self.documents]
        pairs = zip(originals, self.documents, strict=True)
        return [(before, after) for before, after in pairs if before != after]

    def finish(self, progress: Progress = iter, traffic: "Traffic | None" = None) -> None:
        """Lints the fixtures, puts any traffic to them, and completes the report."""
        report = self.report
        fixture_set = FixtureSet(self.documents)
        findings, comparison = fixture_set.lint(self._rules, progress)
        report.findings += findings
        if traffic:
            comparison, served = traffic.play(fixture_set.fixtures)
            if WRONG_TURN in self._rules:
                rule = load_rule(WRONG_TURN)
                served = [each for each in served if not is_excused(each.fixture, WRONG_TURN)]
                report.findings += [rule.label(finding) for finding in rule.check(served)]
        for error in self.broken + fixture_set.broken:
            self._note_file(error.file or "")
            if BROKEN_FILE in self._rules:
                rule = load_rule(BROKEN_FILE)
                report.findings += [rule.label(finding) for finding in rule.check(error)]
        report.findings.sort(key=self._position)
        report.fixtures = len(fixture_set.fixtures)
        report.files = len(self._file_order)
        if fixture_set.fixtures or traffic:
            report.comparison = comparison

    def _note_file(self, file: str) -> None:
        self._file_order.setdefault(file, len(self._file_order))

    def _position(self, finding: Finding) -> tuple[int, int]:
        return self._file_order[finding.subject.file], finding.subject.index or 0


def _with_new_text(document: Document, texts: dict[str, str]) -> Document:
    text = texts.get(document.file)
    if text is None:
        return document
    return replace(document, text=text, value=parse_json_text(text, document.file))
