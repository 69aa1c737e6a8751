"""Flags that turn a miss into a hit. None is offered before it has been tried."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from cassette.dialects.registry import read_conversation
from cassette.http.messages import Request
from cassette.matching.json_rpc import ids_in
from cassette.matching.matcher import Hit, TapeMatcher
from cassette.matching.playhead import Playhead
from cassette.matching.policies import Rules
from cassette.matching.ranking import ExplainedChange, Neighbour
from cassette.values.alignment import common_prefix_length
from cassette.values.paths import Path, covers, format_path
from cassette.values.words import UNRELATED, similarity, tokens

_MOST_IGNORED = 4
_LONGEST_MASKED = 60
_ONE_WORD = re.compile(r"[!-~]*")
_MOST_TRIED_IN_FULL = 200
# Without these, nothing would tell one call from another, or a stream from a whole answer.
_NEVER_IGNORED: tuple[Path, ...] = (
    ("method",),
    ("path",),
    ("query", "alt"),
    ("body",),
    ("body", "method"),
    *(("body", key) for key in ("messages", "contents", "input", "stream")),
)
# What an API that is no chat takes its question from.
_QUESTIONS = tuple(
    product(("body", "query"), ("prompt", "input", "inputs", "query", "text", "texts", "q"))
)
_TOOL_LISTS = frozenset(
    {"tools", "functions", "toolConfig", "functionDeclarations", "function_declarations"}
)
# What a JSON-RPC call says about its client, where its other parameters are the question.
ABOUT_THE_CLIENT = frozenset({"_meta", "clientInfo", "capabilities"})


class Cure(Struct):
    """Flags that turn a miss into a hit. `blurs` says that later recordings would match as well."""

    flags: list[str]
    blurs: bool


class _Essentials:
    """The places that make some requests the questions that they are, which no cure may ignore.

    A flag holds for the whole tape, and where one request has its system prompt, another may have
    the user's message.
    """

    def __init__(self, requests: list[Request]) -> None:
        self._is_rpc = bool(ids_in(requests[0].body))
        self._user_messages: set[Path] = set()
        for conversation in filter(None, map(read_conversation, requests)):
            for message in conversation.messages:
                if message.role == "user":
                    self._user_messages.add(("body", *message.at))

    def include(self, finding: ExplainedChange) -> bool:
        path = _path_to_ignore(finding)
        if path in _NEVER_IGNORED or path[0] == "headers" or _changes_the_tools(finding):
            return True
        if self._is_rpc and path[0] == "body":
            return ABOUT_THE_CLIENT.isdisjoint(path)
        if any(covers(path, at) for at in (*self._user_messages, *_QUESTIONS)):
            return True
        # A field beside the user's words, such as a hint on caching, asks nothing.
        if finding.cause in ("field-added", "field-removed"):
            return False
        return self.is_asked(finding)

    def is_asked(self, finding: ExplainedChange) -> bool:
        """Whether a change is within the words of the question."""
        path = _path_to_ignore(finding)
        return any(covers(at, path) for at in self._user_messages or _QUESTIONS)


def find_cure(
    matcher: TapeMatcher, request: Request, nearest: Neighbour, rivals: list[int]
) -> Cure | None:
    """The mildest flags under which `nearest` answers the request, if there are any.

    `rivals` are the records that resemble the request, and so might be served instead.
    """
    if _asks_something_else(request, matcher.records[nearest.position].request, nearest.findings):
        return None
    blurring = []
    positions = sorted({nearest.position, *rivals})
    essentials = _Essentials([request, *(matcher.records[at].request for at in positions)])
    for rules in _proposals(matcher.rules, nearest.findings, essentials):
        served = _served(matcher, rules, request, positions)
        if served and served[0] == nearest.position:
            if all(matcher.are_equal(nearest.position, other) for other in served[1:]):
                return Cure(_flags(matcher.rules, rules), blurs=False)
            blurring.append(rules)
    # Where others match too, one beyond the rivals could come first. Only a full trial can tell.
    if len(matcher.records) > _MOST_TRIED_IN_FULL:
        return None
    for rules in blurring:
        served = _served(matcher, rules, request, range(len(matcher.records)))
        if served and served[0] == nearest.position:
            return Cure(_flags(matcher.rules, rules), blurs=True)
    return None


def _served(
    matcher: TapeMatcher, rules: Rules, request: Request, positions: Sequence[int]
) -> list[int]:
    """What the request would get from these records, if it were sent again and again."""
    trial = matcher.trial(rules, positions)
    playhead = Playhead()
    served: list[int] = []
    while True:
        decision = trial.decide(request, playhead)
        if not isinstance(decision, Hit):
            return served
        playhead.played.add(decision.position)
        served.append(positions[decision.position])


def _asks_something_else(live: Request, recorded: Request, findings: list[ExplainedChange]) -> bool:
    """Whether the question itself differs, so that a cure would serve the answer to another."""
    lasting = [finding.change for finding in findings if not finding.masks]
    # `anchored` would forgive other words in an earlier turn.
    reworded = [finding for finding in findings if finding.cause == "text-changed"]
    if reworded and any(map(_Essentials([live]).is_asked, reworded)):
        return True
    questions = [(change.old, change.new) for change in lasting if change.path in _QUESTIONS]
    if lasting:
        asked = read_conversation(live)
        was_asked = read_conversation(recorded)
        if asked and was_asked:
            questions.append((was_asked.user_text, asked.user_text))
    for old, new in questions:
        both_text = isinstance(old, str) and isinstance(new, str)
        if both_text and old != new and similarity(old, new) < UNRELATED:
            return True
    return False


def _proposals(
    rules: Rules, findings: list[ExplainedChange], essentials: _Essentials
) -> Iterator[Rules]:
    """The rules to try, the narrowest first.

    Named masks and unordered lists forgive just what differs. Then come masks for the changed
    words of a text, then ignored paths, and last another policy.
    """
    masks = tuple(dict.fromkeys(mask for finding in findings for mask in finding.masks))
    moved = [finding for finding in findings if _only_moved(finding)]
    lasting = [finding for finding in findings if not finding.masks and finding not in moved]
    narrow = replace(rules, masks=rules.masks + masks, unordered=rules.unordered + _lists(moved))
    if not lasting:
        yield narrow
    patterns = ["" if essentials.is_asked(each) else _pattern_for(each) for each in lasting]
    worded = tuple(dict.fromkeys(filter(None, patterns)))
    if 0 < len(worded) <= _MOST_IGNORED:
        rest = [finding for finding, pattern in zip(lasting, patterns, strict=True) if not pattern]
        yield from _ignoring(replace(narrow, masks=narrow.masks + worded), rest, essentials)
    if lasting:
        yield from _ignoring(narrow, lasting, essentials)
    if masks:
        yield from _ignoring(rules, findings, essentials)
    if rules.policy in ("exact", "fingerprint") and not any(map(_changes_the_tools, lasting)):
        yield replace(narrow, policy="anchored")


def _only_moved(finding: ExplainedChange) -> bool:
    """Whether a list is in another order, and no list of turns or of questions."""
    path = finding.change.path
    return finding.cause == "reordered" and path not in _NEVER_IGNORED and path not in _QUESTIONS


def _lists(moved: list[ExplainedChange]) -> tuple[str, ...]:
    """The lists' paths. One within another list is named in every item, as those may move too."""
    paths = []
    for finding in moved:
        steps = [None if isinstance(step, int) else step for step in finding.change.path]
        paths.append(format_path(tuple(steps)))
    return tuple(dict.fromkeys(paths))


def _changes_the_tools(finding: ExplainedChange) -> bool:
    """Whether the model is offered other tools, and not just told of them in other words."""
    path = _path_to_ignore(finding)
    if len(path) < 2 or path[1] not in _TOOL_LISTS:
        return False
    return path[-1] in _TOOL_LISTS or path[-1] in ("name", "function", "toolSpec")


def _ignoring(
    rules: Rules, findings: list[ExplainedChange], essentials: _Essentials
) -> Iterator[Rules]:
    """The rules with the findings' paths ignored, unless they are too many or too telling."""
    paths = list(dict.fromkeys(map(_path_to_ignore, findings)))
    if len(paths) <= _MOST_IGNORED and not any(map(essentials.include, findings)):
        yield replace(rules, ignore=rules.ignore + tuple(map(format_path, paths)))


def _path_to_ignore(finding: ExplainedChange) -> Path:
    if finding.cause in ("item-added", "item-removed"):
        return finding.change.path[:-1]  # the whole list
    return finding.change.path


def _pattern_for(finding: ExplainedChange) -> str:
    """A regex for the changed words in either form, with one on each side; empty if too many.

    A value that is one word, such as a name or an id, gets none: all of it has changed.
    """
    change = finding.change
    if finding.cause != "text-changed" or _ONE_WORD.fullmatch(change.new):
        return ""
    if similarity(change.old, change.new) < UNRELATED:
        return ""
    old, new = tokens(change.old), tokens(change.new)
    before = common_prefix_length(old, new)
    after = common_prefix_length(old[before:][::-1], new[before:][::-1])
    # Two tokens are a word and the space beside it.
    start = max(before - 2, 0)
    spare = max(after - 2, 0)
    forms = ["".join(text[start : len(text) - spare]) for text in (old, new)]
    if not all(0 < len(form) <= _LONGEST_MASKED and form.isprintable() for form in forms):
        return ""
    escaped = (re.escape(form).replace("\\ ", " ") for form in sorted(forms, key=len, reverse=True))
    return f"({'|'.join(escaped)})"


def _flags(old: Rules, new: Rules) -> list[str]:
    """The flags that lead from the old rules to the new."""
    flags = []
    for mask in new.masks[len(old.masks) :]:
        flags += ["--mask", mask]
    for path in new.unordered[len(old.unordered) :]:
        flags += ["--unordered", path]
    for path in new.ignore[len(old.ignore) :]:
        flags += ["--ignore", path]
    if new.policy != old.policy:
        flags += ["--policy", new.policy]
    return flags
