"""Compares two tapes: pairs their calls, and says what changed in each request and reply.

Each request of a conversation repeats the turns before it, so a change in those is told once.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from heapq import merge
from operator import attrgetter, itemgetter

from msgspec import UNSET
from msgspec.structs import replace

from cassette.compare.allow import count_fields
from cassette.compare.calls import ComparedCall, has_plain_mask, read_calls
from cassette.compare.correspondence import Blanked, broken_ids, paired_ids
from cassette.compare.masking import may_be_same
from cassette.compare.packed import OWN_ID, CallDigest, PackedCalls
from cassette.compare.pairing import movement
from cassette.compare.report import DiffFinding, DiffReport
from cassette.compare.snapshots import Progress
from cassette.compare.verdict import DiffOptions, conclude
from cassette.dialects.labels import describe
from cassette.dialects.model import Conversation
from cassette.http.messages import Record, Request
from cassette.http.streams import framing_of
from cassette.matching.policies import ROOTS
from cassette.redact import Redactor
from cassette.redact.masks import NUMBERED_MASK
from cassette.values.alignment import Alignment, Pair, align
from cassette.values.differences import Change, changes, same
from cassette.values.json import Json, canonical_bytes, embedded_json, fingerprint
from cassette.values.paths import Path, Pattern
from cassette.values.words import overlap, words

# The keys under which providers send each named part of a reply.
_WIRE_KEYS: dict[Json, tuple[str, ...]] = {
    "text": ("text", "content", "delta", "response", "refusal"),
    "reasoning": ("text", "delta", "thinking", "reasoning", "reasoning_content", "summary"),
    "model": ("model", "modelVersion"),
    "finish_reason": ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason"),
    "embeddings": ("embedding", "embeddings", "values"),
    "error": ("error", "message", "code", "type", "param"),
}
_TOOL_CALL_KEYS = {"tool_calls", "functionCall", "toolUse", "name"}
_TOOL_CALL_KEYS |= {"arguments", "args", "input", "partial_json"}


def compare_tapes(
    a: list[Record],
    b: list[Record],
    options: DiffOptions,
    names: tuple[str, str],
    redactor: Redactor,
    progress: Progress,
) -> DiffReport:
    """Compare two tapes, of which `a` is the reference. A secret of either is masked in both.

    Secrets that differ get masks that differ, whose numbers `masked_report` takes out again.
    """
    options = replace(
        options,
        ignore=tuple(map(_in_every_call, options.ignore)),
        correspond=tuple(map(_in_every_call, options.correspond)),
        rules=tuple(replace(rule, pattern=_in_every_call(rule.pattern)) for rule in options.rules),
    )
    if len(a) == len(b) and all(map(_is_same_call, a, b)):
        return conclude([], options, names, lambda: 0)
    records = _masked(a + b, redactor, progress)
    hosts = all(record.request.host for record in records)

    def read(side: list[Record]) -> PackedCalls:
        return PackedCalls(read_calls(progress(side, "Reading", len(side)), options, hosts=hosts))

    old = read(records[: len(a)])
    new = read(records[len(a) :])
    findings = (
        found
        for found in _findings(old, new, options)
        if not options.ignores(found.path) and not may_be_same(found.old, found.new)
    )
    return conclude(
        once_each(findings, new), options, names, lambda: max(_fields(old), _fields(new))
    )


def _is_same_call(old: Record, new: Record) -> bool:
    """Whether two records hold the same, wherever they were read from."""
    return replace(old, file=new.file, index=new.index, line=new.line) == new


def _masked(records: list[Record], redactor: Redactor, progress: Progress) -> list[Record]:
    """The records with numbered masks. One without a secret is itself, and takes no more room."""

    def mask(record: Record) -> Record:
        request = redactor.for_matching(record.request)
        masked = replace(record, request=request, response=redactor.response(record.response))
        return record if masked == record else masked

    # The first pass learns the credentials, which may stand unrecognised in any call.
    with_secrets = []
    for record in progress(records, "Masking", len(records)):
        if mask(record) is not record:
            with_secrets.append(record)
    if not with_secrets:
        return records
    redactor.tell_secrets_apart(with_secrets)
    return list(map(mask, records))


def _fields(calls: PackedCalls) -> int:
    return sum(count_fields([call.view.get("request"), _named_parts(call)]) for call in calls)


def _in_every_call(pattern: Pattern) -> Pattern:
    """`body.seed` and `response.usage` are short for those places in `calls[*]`."""
    if pattern[0] in ROOTS:
        return ("calls", None, "request", *pattern)
    if pattern[0] in ("request", "response"):
        return ("calls", None, *pattern)
    return pattern


def _pairing_keys(old: list[CallDigest], new: list[CallDigest]) -> tuple[list[int], list[int]]:
    """A key for each call: the most exact one that some call of the other tape has too."""
    old_keys = [0] * len(old)
    new_keys = [0] * len(new)
    old_waiting = list(range(len(old)))
    new_waiting = list(range(len(new)))
    for key_of in map(attrgetter, ("whole", "request", "turn")):
        for i in old_waiting:
            old_keys[i] = key_of(old[i])
        for j in new_waiting:
            new_keys[j] = key_of(new[j])
        shared = {old_keys[i] for i in old_waiting} & {new_keys[j] for j in new_waiting}
        old_waiting = [i for i in old_waiting if old_keys[i] not in shared]
        new_waiting = [j for j in new_waiting if new_keys[j] not in shared]
    return old_keys, new_keys


def _pair_calls(old: PackedCalls, new: PackedCalls) -> Alignment:
    """Pair calls by all they hold; failing that by their request, and then by their turn."""
    old_keys, new_keys = _pairing_keys(old.digests, new.digests)

    @lru_cache(maxsize=512)
    def old_words(i: int) -> set[bytes]:
        return set(words(canonical_bytes(old[i].view)))

    @lru_cache(maxsize=512)
    def new_words(j: int) -> set[bytes]:
        return set(words(canonical_bytes(new[j].view)))

    aligned = align(old_keys, new_keys, lambda i, j: overlap(old_words(i), new_words(j)))
    for i, j in aligned.changed:
        if old.digests[i].kind == new.digests[j].kind:
            aligned.kept.append((i, j))
        else:
            aligned.removed.append(i)
            aligned.added.append(j)
    return aligned


def _findings(old: PackedCalls, new: PackedCalls, options: DiffOptions) -> Iterator[DiffFinding]:
    """The findings in the order of the calls, one at a time: most may repeat an earlier one."""
    aligned = _pair_calls(old, new)
    if aligned.moved:
        yield movement(("calls",), aligned.moved, aligned.kept)
    pairs = aligned.kept + aligned.moved
    found = [DiffFinding(("calls", i), "removed", old=old[i].outline()) for i in aligned.removed]
    found += [DiffFinding(("calls", j), "added", new=new[j].outline()) for j in aligned.added]
    broken = broken_ids(_id_pairs(old, new, sorted(pairs)))

    def in_calls() -> Iterator[DiffFinding]:
        for i, j in sorted(pairs, key=itemgetter(1)):
            if old.digests[i].whole != new.digests[j].whole:
                yield from _in_call(old[i], new[j], ("calls", j), options)

    found.sort(key=_position)
    broken.sort(key=_position)
    yield from merge(found, in_calls(), broken, key=_position)


def _position(finding: DiffFinding) -> int:
    return int(finding.path[1])


def _in_call(
    old: ComparedCall, new: ComparedCall, at: Path, options: DiffOptions
) -> Iterator[DiffFinding]:
    """The differences within two paired calls."""
    was = old.view.get("request", {})
    now = new.view.get("request", {})
    for change in changes(was, now, (*at, "request"), open_strings=True):
        if not _came_masked(change, old.record.request, new.record.request):
            yield DiffFinding.of(change)

    was, now = _named_parts(old), _named_parts(new)
    if ("error" in was) != ("error" in now):
        # That a failed call has no text and used no tokens goes without saying.
        was, now = _outcome(was), _outcome(now)
    answered = list(changes(was, now, (*at, "response")))
    # The whole reply would only repeat a difference that fails the comparison already.
    if old.is_reply and new.is_reply and all(_is_excused(found, options) for found in answered):
        answered += _beyond_named_parts(old, new, (*at, "response", "body"), options)
    yield from map(DiffFinding.of, answered)


def _came_masked(change: Change, old: Request, new: Request) -> bool:
    """Whether one request only seems to lack a secret, as its view leaves a plain mask out."""
    if change.kind == "added":
        secret, lacking = change.new, old
    elif change.kind == "removed":
        secret, lacking = change.old, new
    else:
        return False
    if type(secret) is not str or not NUMBERED_MASK.fullmatch(secret):
        return False
    return has_plain_mask(lacking, change.path[3:])


def _named_parts(call: ComparedCall) -> Json:
    response = call.view.get("response", {})
    if call.is_reply:
        return {key: part for key, part in response.items() if key != "body"}
    return response


def _outcome(response: Json) -> Json:
    return {key: response[key] for key in ("status", "error") if key in response}


def _is_excused(change: Change, options: DiffOptions) -> bool:
    if change.path[3] == "usage" or options.ignores(change.path):
        return True
    return any(rule.allows(change.path) for rule in options.rules)


def _beyond_named_parts(
    old: ComparedCall, new: ComparedCall, at: Path, options: DiffOptions
) -> Iterator[Change]:
    """The differences in two whole replies, less those in a part that the user has excused."""
    if bool(framing_of(old.record.response)) != bool(framing_of(new.record.response)):
        return
    patterns = [*options.ignore, *(rule.pattern for rule in options.rules)]
    excused = {pattern[3] for pattern in patterns if len(pattern) > 3 and pattern[2] == "response"}
    was = old.view.get("response", {}).get("body")
    now = new.view.get("response", {}).get("body")
    if not same(_named_parts(old).get("usage"), _named_parts(new).get("usage")):
        excused.add("usage")
    told = set()
    for change in changes(was, now, at, open_strings=True):
        keys = [step for step in change.path if isinstance(step, str)]
        if "usage" in excused and keys[3:4] == ["usage"]:
            continue
        if any(keys[-1] in _WIRE_KEYS.get(part, ()) for part in excused):
            continue
        if "tool_calls" in excused and not _TOOL_CALL_KEYS.isdisjoint(keys):
            continue
        # Some streams send an item when it begins, when it is done, and again at their end.
        values = canonical_bytes([keys[-1], _boxed(change.old), _boxed(change.new)])
        if values not in told and not _is_respaced(change):
            told.add(values)
            yield change


def _is_respaced(change: Change) -> bool:
    """Whether two texts spell the same JSON."""
    if type(change.old) is not str or type(change.new) is not str:
        return False
    value = embedded_json(change.old)
    return value is not None and same(value, embedded_json(change.new))


def _id_pairs(
    old: PackedCalls, new: PackedCalls, pairs: list[Pair]
) -> Iterator[tuple[Path, Json, Json]]:
    """The ids at the same places of paired calls. A reply's own counts only if it is used."""
    for i, j in pairs:
        is_used = old.is_own_id_used(i) or new.is_own_id_used(j)
        if not is_used and not new.digests[j].has_other_ids:
            continue
        was, now = Blanked(old[i].view, old[i].ids), Blanked(new[j].view, new[j].ids)
        for path, old_id, new_id in paired_ids(was, now):
            if is_used or path != OWN_ID:
                yield ("calls", j, *path), old_id, new_id


def once_each(findings: Iterable[DiffFinding], calls: PackedCalls) -> list[DiffFinding]:
    """The findings without those that repeat an earlier one. Those kept get a note.

    `findings` are in the order of `calls`, which are the candidate's.
    """
    shown: list[DiffFinding] = []
    # These two lead to a position in `shown`: from a change in a request, and from one in a reply.
    asked: dict[Hashable, int] = {}
    replied: dict[int, int] = {}
    times_in_call: Counter[Hashable] = Counter()
    repeated_in: defaultdict[int, set[Json]] = defaultdict(set)
    call: Path = ()
    for finding in findings:
        if finding.path[:2] != call:
            call = finding.path[:2]
            times_in_call.clear()
        within = finding.path[2:]
        values = fingerprint(canonical_bytes([_boxed(finding.old), _boxed(finding.new)]))
        position = len(shown)
        in_request = bool(within) and within[0] == "request"
        if in_request or within == ("response", "model"):
            # Positions are left out, as they shift when old turns are dropped.
            keys = tuple(step for step in within if isinstance(step, str))
            times_in_call[keys, values] += 1
            change = (keys, values, times_in_call[keys, values])
            if values in replied and _is_assistants(*_conversation_at(finding, calls)):
                position = replied[values]
            elif change in asked:
                position = asked[change]
            asked[change] = position
        elif within:
            replied.setdefault(values, position)
        if position < len(shown):
            repeated_in[position].add(call[1])
        else:
            finding.place = _place(finding, calls) or UNSET
            shown.append(finding)
    for position, finding in enumerate(shown):
        repeats = repeated_in.get(position, ())
        if len(finding.path) > 1:
            finding.calls = sorted({_position(finding), *repeats})
        finding.note = _note(finding, len(repeats)) or UNSET
    return shown


def _boxed(value: Json) -> list[Json]:
    """A value that may be missing, in a form that JSON can hold."""
    return [] if value is UNSET else [value]


def _place(finding: DiffFinding, calls: PackedCalls) -> str | None:
    """Which turn a finding is about."""
    asked, path = _conversation_at(finding, calls)
    # The position of a removed message is the reference's, so it names no turn here.
    if finding.kind == "removed" and len(path) == 2:
        return None
    return describe(asked, path)


def _note(finding: DiffFinding, repeats: int) -> str:
    """A finding's place and own note, and in how many later calls it comes again."""
    notes = [finding.place, finding.note]
    if repeats == 1:
        notes.append("again in 1 later call")
    elif repeats > 1:
        notes.append(f"again in {repeats:,} later calls")
    return "; ".join(note for note in notes if note)


def _conversation_at(finding: DiffFinding, calls: PackedCalls) -> tuple[Conversation, Path]:
    """The conversation, and the path within its request's body; both empty for anything else."""
    match finding.path:
        case ("calls", int(position), "request", "body", *within):
            asked = calls[position].asked
            if asked:
                return asked, tuple(within)
    return Conversation(), ()


def _is_assistants(asked: Conversation, path: Path) -> bool:
    """Whether `path` leads into one of the assistant's messages."""
    starts = [message.at for message in asked.messages if message.role == "assistant"]
    return any(start and path[: len(start)] == start for start in starts)
