"""Generates trajectories, plays them, and has Hypothesis shrink each kind of divergence."""

from collections.abc import Callable
from contextlib import suppress
from random import Random
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, Phase, Verbosity, find, settings
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import NoSuchExample
from msgspec.structs import replace
from xxhash import xxh32_hexdigest

from cassette.compare.report import DiffReport
from cassette.errors import CassetteError
from cassette.parity.backend import Feature
from cassette.parity.operations import Case
from cassette.parity.report import CaseResult, Exploration, symptoms_in
from cassette.parity.runs import ParityRun, PlayedCase
from cassette.parity.scripts import Script, script_of
from cassette.parity.trajectories import Operations, trajectories
from cassette.values.json import canonical_bytes

# The backend at fault, or None for a disagreement that blames nobody; and what is wrong.
Symptom = tuple[str | None, str]
Features = frozenset[Feature]


def explore(run: ParityRun, count: int, seed: int) -> tuple[Exploration, list[PlayedCase]]:
    """Play `count` generated trajectories, and shrink each divergence to a minimal case."""
    # Hypothesis keeps caches, by default in the user's working folder.
    with TemporaryDirectory(prefix="cassette-explore-") as folder:
        set_hypothesis_home_dir(folder)
        return _Explorer(run, count, seed).explore()


class _Explorer:
    """One exploration. It remembers what each trajectory showed, and the causes found.

    A cause is a symptom with the features that its minimal case needs.
    """

    def __init__(self, run: ParityRun, count: int, seed: int) -> None:
        self._run = run
        self._count = count
        self._seed = seed
        lacks: set[Feature] = set()
        for connection in run.connections:
            lacks |= connection.lacks
        self._strategy = trajectories(lacks)
        self._seen: dict[tuple[str | None, str], set[Symptom]] = {}
        self._known: list[tuple[Symptom, Features]] = []

    def explore(self) -> tuple[Exploration, list[PlayedCase]]:
        generated: list[Operations] = []

        def collect(operations: Operations) -> bool:
            generated.append(operations)
            return False

        with suppress(NoSuchExample):
            self._find(collect)
        scripts = [self._script(operations) for operations in generated]
        diverged = [
            script
            for script in self._run.track(scripts, "Exploring", len(scripts))
            if self._symptoms(script, None)
        ]
        # The shortest go first: they shrink fastest, and explain most of the others.
        diverged.sort(key=lambda script: len(script.steps))
        played_cases: dict[str, PlayedCase] = {}
        for script in self._run.track(diverged, "Shrinking", len(diverged)):
            for symptom in sorted(self._symptoms(script, None), key=str):
                without = self._new_cause(script.case.operations, symptom, frozenset())
                if without is not None:
                    played_case = self._described(self._shrunk(script, symptom, without), symptom)
                    played_cases.setdefault(played_case.script.case.case_id, played_case)
        cases = [played_case.script.case for played_case in played_cases.values()]
        return Exploration(len(scripts), self._seed, len(diverged), cases), list(
            played_cases.values()
        )

    def _find(self, condition: Callable[[Operations], bool]) -> Operations:
        """The smallest trajectory that meets `condition`.

        Until `condition` first holds, every call is offered the same trajectories.
        """
        chosen = settings(
            max_examples=self._count,
            phases=[Phase.generate, Phase.shrink],
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
            database=None,
            deadline=None,
            derandomize=False,
        )
        return find(self._strategy, condition, settings=chosen, random=Random(self._seed))

    def _new_cause(
        self, operations: Operations, symptom: Symptom, without: Features
    ) -> Features | None:
        """The features to leave out so that only a new cause of `symptom` remains, or None.

        One symptom can have several causes. It has a new one if it outlasts the known ones.
        """
        script = self._script(operations, without)
        if without and symptom not in self._symptoms(script, symptom[0]):
            return None
        known = self._known_cause(symptom, script)
        if known is None:
            return without
        for feature in sorted(known):
            found = self._new_cause(operations, symptom, without | {feature})
            if found:
                return found
        return None

    def _known_cause(self, symptom: Symptom, script: Script) -> Features | None:
        needs = script.needs
        for known_symptom, cause in self._known:
            if known_symptom == symptom and cause <= needs:
                return cause
        return None

    def _shrunk(self, script: Script, symptom: Symptom, without: Features) -> Script:
        """The smallest script that still shows `symptom`.

        Hypothesis shrinks only what it has generated, so the search is run again, and nothing
        counts until it comes to `script`.
        """
        started = False
        lost: list[CassetteError] = []

        def shows_it(operations: Operations) -> bool:
            nonlocal started
            if self._script(operations).case.case_id == script.case.case_id:
                started = True
                return True
            candidate = self._script(operations, without)
            if not started or lost or self._known_cause(symptom, candidate) is not None:
                return False
            try:
                return symptom in self._symptoms(candidate, symptom[0])
            except CassetteError as error:  # Hypothesis would take it for a bug to shrink.
                lost.append(error)
                return False

        try:
            return self._script(self._find(shows_it), without)
        except NoSuchExample:  # Hypothesis draws on loaded modules, and one may have loaded since.
            return self._script(script.case.operations, without)
        finally:
            if lost:
                raise lost[0]

    def _described(self, script: Script, symptom: Symptom) -> PlayedCase:
        """Play a shrunk script, describe it by what it shows, and remember that as known."""
        played_case = self._run.play_case(script)
        shown = {symptom, *_symptoms(played_case.result)}
        self._known += [(one, script.needs) for one in shown]
        places = ", ".join(played_case.result.suspects) or "one side"
        description = f"{', '.join(sorted({what for _, what in shown}))} on {places}"
        played_case.script = replace(script, case=replace(script.case, description=description))
        played_case.result.description = description
        return played_case

    def _symptoms(self, script: Script, backend: str | None) -> set[Symptom]:
        """What a script shows on one backend, or on all for None.

        A backend's own faults need no other backend, which makes shrinking quick.
        """
        key = (backend, script.case.case_id)
        if key not in self._seen:
            asked = self._run.connections
            if backend is not None:
                asked = [connection for connection in asked if connection.spec.label == backend]
            played_case = replace(self._run, connections=asked).play_case(script)
            self._seen[key] = _symptoms(played_case.result)
        return self._seen[key]

    def _script(self, operations: Operations, without: Features = frozenset()) -> Script:
        operations = [operation for operation in operations if not operation.needs & without]
        if "delete" in without:
            # A session that is no longer deleted cannot be created again.
            later = [operation for operation in operations[1:] if operation.op != "create_session"]
            operations = operations[:1] + later
        name = f"explored_{xxh32_hexdigest(canonical_bytes(operations))}"
        return script_of(Case(case_id=name, operations=operations, reopen=self._run.reopen))


def _symptoms(result: CaseResult) -> set[Symptom]:
    """The backends' own faults or, if they have none, the ways in which they disagree."""
    symptoms: set[Symptom] = set()
    for backend in result.backends:
        if backend.reason is None:
            symptoms.update((backend.name, what) for what in backend.symptoms)
    if symptoms:
        return symptoms
    for comparison in result.comparisons:
        if isinstance(comparison, DiffReport):
            symptoms.update((None, what) for what in symptoms_in(comparison))
    return symptoms
