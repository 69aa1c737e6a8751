"""Tells new findings from those that a baseline has accepted."""

from collections import Counter
from posixpath import basename

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from cassette.errors import CassetteError
from cassette.fixtures.model import Fixture
from cassette.formats.text.documents import Document
from cassette.lint.finding import Finding
from cassette.values.json import canonical_bytes


class AcceptedFinding(Struct, frozen=True, order=True):
    """One entry of a baseline."""

    file: str
    rule: str
    fingerprint: str


class Baseline(Struct):
    """The findings that a project has accepted. A JSON report has this shape, and serves too."""

    findings: list[AcceptedFinding]


def fingerprint_of(finding: Finding) -> str:
    """A hash that identifies a finding from one run to the next.

    It stays the same after lines have shifted, replies have been reworded or the folder has moved.
    """
    subject = finding.subject
    by_place = _fingerprint_by_place(finding)
    if isinstance(subject, Fixture) or not subject.content:
        return by_place
    return xxh3_64_hexdigest(canonical_bytes((by_place, subject.content)))


def _fingerprint_by_place(finding: Finding) -> str:
    subject = finding.subject
    identity: object
    if isinstance(subject, Fixture):
        identity = subject.match
    else:
        identity = (basename(_file(finding)), subject.about)
    return xxh3_64_hexdigest(canonical_bytes((finding.rule, finding.path, identity)))


def baseline_text(findings: list[Finding]) -> bytes:
    """A baseline file's content: a finding a line, sorted, so that changes are easy to review."""
    entries = sorted(_entry(finding) for finding in findings)
    lines = b",\n".join(b"  " + msgspec.json.encode(entry) for entry in entries)
    return b'{"findings": [\n' + lines + b"\n]}\n"


def read_baseline(document: Document) -> Baseline:
    try:
        return msgspec.convert(document.value, Baseline)
    except msgspec.ValidationError as error:
        cause = (
            f"this is no lint baseline ({error}); write one to a new file with --update-baseline"
        )
        raise CassetteError(cause, document.file) from None


def new_findings(findings: list[Finding], baseline: Baseline) -> list[Finding]:
    """The findings that the baseline does not accept.

    Each entry accepts one finding: in its own file if it can, or else in any other, since the
    fixture may have moved. An entry of version 0.1.0 knows a secret by its place alone.
    """
    unused = Counter(baseline.findings)
    elsewhere = []
    for finding in findings:
        entry = _entry(finding)
        if unused[entry]:
            unused[entry] -= 1
        else:
            elsewhere.append((finding, entry.fingerprint))
    spare = Counter(entry.fingerprint for entry in unused.elements())
    new = []
    for finding, fingerprint in elsewhere:
        if not spare[fingerprint]:
            fingerprint = _fingerprint_by_place(finding)
        if spare[fingerprint]:
            spare[fingerprint] -= 1
        else:
            new.append(finding)
    return new


def _entry(finding: Finding) -> AcceptedFinding:
    return AcceptedFinding(_file(finding), finding.rule, fingerprint_of(finding))


def _file(finding: Finding) -> str:
    """The name of the finding's file, escaped where it is not UTF-8."""
    return finding.subject.file.encode(errors="backslashreplace").decode()
