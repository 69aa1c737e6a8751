"""A run: each case through each backend."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from cassette.parity.connections import Connection
from cassette.parity.play import play
from cassette.parity.report import NOT_SELECTED, CaseResult
from cassette.parity.script import Script
from cassette.parity.verdict import Side, judge, skipped

# Shows the progress of a loop: its items, a description and their number.
Track = Callable[[Iterable[Any], str, int | None], Iterable[Any]]


class Trial(Struct):
    script: Script
    sides: list[Side]
    result: CaseResult


class Run(Struct):
    connections: list[Connection]
    reopen: bool
    track: Track

    @property
    def names(self) -> list[str]:
        return [connection.spec.label for connection in self.connections]

    def side(self, script: Script, connection: Connection) -> Side:
        applies = not script.needs & connection.lacks
        played = play(script, connection, reopen=self.reopen) if applies else None
        return Side(connection.spec, connection.lacks, played)

    def trial(self, script: Script) -> Trial:
        if not script.steps:
            return Trial(script, [], skipped(script, self.names, "nothing to write"))
        sides = [self.side(script, connection) for connection in self.connections]
        return Trial(script, sides, judge(script, sides))

    def trials(self, scripts: Sequence[Script], only: Sequence[str] = ()) -> list[Trial]:
        return [
            self.trial(script)
            if not only or script.case.case_id in only
            else Trial(script, [], skipped(script, self.names, NOT_SELECTED))
            for script in self.track(scripts, "Playing cases", len(scripts))
        ]
