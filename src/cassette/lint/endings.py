"""How conversations end, from the steps that earlier ones have passed through.

Each fixture of a tool chain opens a conversation, so playing all of them to the end is quadratic.
The rest of one depends only on the conditions that its request meets, on the turn, and on where
those sequences stand that it is still to meet.
"""

from math import inf
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from cassette.fixtures.conditions import Condition
from cassette.fixtures.index import Sequence

if TYPE_CHECKING:
    from cassette.lint.simulation import FixtureCase, Playthrough, Step

# Up to this many steps are played again for a finding's witness.
MOST_REPLAYED = 200

# A step's conditions, the counts of the sequences that it meets, and its turn if no other will do.
_Key = tuple[frozenset[Condition], tuple[int, ...], int | None]


class Ending(Struct, gc=False):
    """The rest of the conversation that `case` has played, from one step on.

    `depth` counts the steps after that one. It holds where the step comes between two `turns`, and
    the sequences stand at these `counts`, or else at zero. `divergence` is the first step that
    diverges, with its own depth.
    """

    case: "FixtureCase"
    playthrough: "Playthrough"
    depth: int = -1
    turns: tuple[float, float] = (-inf, inf)
    counts: dict[Sequence, int] = {}
    divergence: "tuple[Step, int] | None" = None

    def after(self, steps: list["Step"]) -> "Playthrough":
        """The playthrough of another conversation, whose `steps` have led here."""
        played = replace(self.playthrough, steps=steps, skipped=self.depth, later_divergence=None)
        if self.divergence:
            step, depth = self.divergence
            assert step.relaxed is not None
            turn = steps[-1].turn + self.depth - depth
            relaxed = replace(step.relaxed, turn=turn)
            played.later_divergence = replace(step, turn=turn, relaxed=relaxed)
        return played


class KnownEndings:
    """The endings under one turn rule."""

    def __init__(self) -> None:
        self._known: dict[_Key, Ending] = {}
        # No ending that is shorter than this meets the sequence.
        self._least_depth: dict[Sequence, int] = {}

    def find(self, step: "Step", counts: dict[Sequence, int]) -> Ending | None:
        for turn in (None, step.turn):
            ending = self._known.get((step.query.met, step.counts, turn))
            if ending and self._holds(ending, step.turn, counts):
                return ending
        return None

    def note(self, ending: Ending, steps: list["Step"], lap: list["Step"]) -> None:
        """Notes each of the `steps` that lead to an ending.

        In a loop, the last of them repeats a fixture, and `lap` are the steps since it was served.
        """
        for step in reversed(lap):
            ending = self._before(ending, replace(step, turn=step.turn + len(lap) + 1))
        for step in reversed(steps):
            ending = self._before(ending, step)
            # A finding on a loop or a divergence shows the steps, so a few are played again.
            is_shown = ending.divergence or ending.playthrough.ending == "loop"
            if is_shown and ending.depth <= MOST_REPLAYED:
                continue
            # From a miss itself, who called last depends on the way there.
            if ending.depth > 0:
                first, last = ending.turns
                turn = step.turn if first == last else None
                self._known[step.query.met, step.counts, turn] = ending

    def _holds(self, ending: Ending, turn: int, counts: dict[Sequence, int]) -> bool:
        """Whether the turn fits, and each sequence that the ending may meet stands as it did."""
        first, last = ending.turns
        if not first <= turn <= last:
            return False
        if any(counts.get(sequence, 0) != count for sequence, count in ending.counts.items()):
            return False
        for sequence, count in counts.items():
            may_meet = self._least_depth.get(sequence, ending.depth + 1) <= ending.depth
            if may_meet and count != ending.counts.get(sequence, 0):
                return False
        return True

    def _before(self, later: Ending, step: "Step") -> Ending:
        """The ending from one step earlier."""
        ending = replace(later, depth=later.depth + 1)
        first, last = step.query.turns_like(step.turn)
        later_first, later_last = later.turns
        ending.turns = max(first, later_first - 1), min(last, later_last - 1)
        if step.diverges:
            ending.divergence = (step, ending.depth)
        if not step.counts:
            return ending
        met = dict(zip(step.query.sequences(), step.counts, strict=True))
        for sequence in met:
            least = self._least_depth.get(sequence, ending.depth)
            self._least_depth[sequence] = min(least, ending.depth)
        counts = later.counts | met
        ending.counts = {sequence: count for sequence, count in counts.items() if count}
        return ending
