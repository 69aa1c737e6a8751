"""A parity run: plays each case through each backend, and can save the snapshots."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from cassette.parity.connections import BackendConnection
from cassette.parity.operations import Case, Operation
from cassette.parity.plain import json_file
from cassette.parity.play import PlayOptions, play
from cassette.parity.report import NOT_SELECTED, CaseResult
from cassette.parity.scripts import Script, script_of
from cassette.parity.verdict import BackendPlay, by_itself, judge, skipped
from cassette.store.files import reporting, write_atomically

# Shows the progress of a loop: its items, a description and their number.
Track = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

_LONGEST_NAME = 60
# With a reload before each write, a case takes time by the square of its length.
_MOST_STEPS_TO_RELOAD = 100


class PlayedCase(Struct):
    """A case after it was played: what each backend did with it, and the verdict."""

    script: Script
    sides: list[BackendPlay]
    result: CaseResult


class ParityRun(Struct):
    """The open backends of a run, and how to play cases through them."""

    connections: list[BackendConnection]
    reopen: bool
    track: Track

    @property
    def names(self) -> list[str]:
        return [connection.spec.label for connection in self.connections]

    def play_on(
        self,
        script: Script,
        connection: BackendConnection,
        *,
        reload: bool = False,
        alter: tuple[str, str] | None = None,
    ) -> BackendPlay:
        """Play a script on one backend, unless that lacks something which the script needs."""
        played = None
        if not script.needs & connection.lacks:
            played = play(script, connection, PlayOptions(self.reopen, reload, alter))
            if played.snapshot is None and not connection.is_set_up:
                _require_set_up(connection)
            connection.is_set_up = True
        return BackendPlay(connection.spec, connection.lacks, played)

    def play_case(self, script: Script) -> PlayedCase:
        if not script.steps:
            return PlayedCase(script, [], skipped(script, self.names, "nothing to write"))
        sides = [self.play_on(script, connection) for connection in self.connections]
        return PlayedCase(script, sides, judge(script, sides))

    def play_cases(self, scripts: Sequence[Script], only: Sequence[str] = ()) -> list[PlayedCase]:
        """Play the scripts. If `only` names any cases, the others are skipped."""
        cases = []
        for script in self.track(scripts, "Playing cases", len(scripts)):
            if only and script.case.case_id not in only:
                cases.append(PlayedCase(script, [], skipped(script, self.names, NOT_SELECTED)))
            else:
                cases.append(self.play_case(script))
                self._try_reloading(script, cases[-1].result)
        return cases

    def _try_reloading(self, script: Script, result: CaseResult) -> None:
        """Find the faults that only a program which keeps its session object would meet."""
        if script.is_for_graphs or len(script.steps) > _MOST_STEPS_TO_RELOAD:
            return
        for connection, backend in zip(self.connections, result.backends, strict=True):
            has_own_fault = backend.symptoms and backend.reason is None
            if has_own_fault and "reload" not in connection.lacks:
                again = by_itself(script, self.play_on(script, connection, reload=True))
                if again.written:
                    backend.reuse_only = sorted(set(backend.symptoms) - set(again.symptoms))


def _require_set_up(connection: BackendConnection) -> None:
    """Stop if a backend cannot even store a session, which is no finding about any case."""
    operations = [Operation("create_session")]
    # A framework may put off its first write. A user's faulty `append_event` is a finding.
    if connection.spec.is_framework:
        operations.append(Operation("append_event", text="hello"))
    trial = play(script_of(Case(case_id="trial", operations=operations)), connection, PlayOptions())
    for error in trial.errors:
        if error.message.startswith("operations"):
            cause = error.message.partition(": ")[2]
            raise connection.spec.error(f"cannot set it up: {cause}")


def save_snapshots(folder: str, played_cases: list[PlayedCase]) -> int:
    """Write each snapshot as `folder`/BACKEND/CASE.json, and return their number.

    That way `diff` takes two of the files, or two of the folders.
    """
    saved = 0
    names = _file_names(played_case.script.case.case_id for played_case in played_cases)
    for played_case, name in zip(played_cases, names, strict=True):
        backends = _file_names(side.spec.short_name for side in played_case.sides)
        for side, backend in zip(played_case.sides, backends, strict=True):
            file = os.path.join(folder, backend, f"{name}.json")
            if side.snapshot:
                write_atomically(file, json_file(side.snapshot))
                saved += 1
            elif os.path.exists(file):
                # An earlier run's snapshot would pass for this one's.
                with reporting("remove it", file):
                    os.remove(file)
    return saved


def _file_names(labels: Iterable[str]) -> list[str]:
    """A file name for each label. None is a path, and no two are alike, even but for case."""
    names: dict[str, str] = {}
    for label in labels:
        stem = re.sub(r"\W+", "-", label).strip("-")[:_LONGEST_NAME] or "unnamed"
        name = stem
        number = 1
        while name.casefold() in names:
            number += 1
            name = f"{stem}-{number}"
        names[name.casefold()] = name
    return list(names.values())
