"""What a rule reports: a finding, where it is, and the edits that might cure it."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from cassette.fixtures.model import Fixture
from cassette.values.json import Json
from cassette.values.paths import Path

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Location(Struct, frozen=True, gc=False):
    """A place in a file, for a finding that is not about a loaded fixture.

    `about` tells it from its neighbours when lines shift. `content` tells it from what takes its
    place later.
    """

    file: str
    line: int | None
    index: int | None = None
    about: str = ""
    excerpt: str = ""
    content: str = ""


Subject = Fixture | Location
Witness = Callable[[], dict[str, Json] | None]


class Remedy(Struct, frozen=True, gc=False):
    """An edit that gives a fixture's `match` a key.

    With `typed`, it corrects that misspelt key. Without, it adds a new one.
    """

    fixture: Fixture
    key: str
    value: Json
    typed: str | None = None


class Finding(Struct, gc=False):
    """One fault in a fixture, a tape or a file.

    `cause` is the heading that it shares with findings of its kind; `message` is its own.
    `path` leads from a fixture to the key at fault. `witness` builds a request that shows the
    fault. `remedies` are untested ideas, best first. `Rule.label` sets `rule` and `severity`.
    """

    subject: Subject
    cause: str
    message: str
    related: tuple[Subject, ...] = ()
    path: Path = ()
    witness: Witness | None = None
    remedies: tuple[Remedy, ...] = ()
    rule: str = ""
    severity: Severity = "warning"

    @property
    def line(self) -> int | None:
        subject = self.subject
        if isinstance(subject, Fixture):
            return subject.layout.line(subject.index, self.path)
        return subject.line
