"""Compares two snapshots, two lists of them, two item lists, or any two documents."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from msgspec.structs import replace

from cassette.compare.allow import count_fields
from cassette.compare.correspondence import Blanked, Blanker, Places, broken_ids, paired_ids
from cassette.compare.events import StoredSession
from cassette.compare.history import pair_lists, pair_memory
from cassette.compare.invariants import broken_invariants
from cassette.compare.pairing import Pairing
from cassette.compare.report import (
    SIDES,
    DiffFinding,
    DiffReport,
    ReportedDifference,
)
from cassette.compare.snapshots import (
    EVENT_LISTS,
    LABELS,
    NAMES,
    in_full,
    is_item,
    is_item_list,
    is_session_list,
    is_snapshot,
    session_id_of,
)
from cassette.compare.spelling import spelled_alike
from cassette.compare.summaries import score_wording, summary_id_of, summary_issues
from cassette.compare.verdict import DiffOptions, conclude
from cassette.values.differences import changes, comparable, same
from cassette.values.json import Json, canonical_bytes
from cassette.values.paths import Path, find, format_path, without

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OWNER_KEYS = ("app_name", "appName", "user_id", "userId")
_SECTION_ORDER = {"events": 1, "historical_events": 2, "state": 3, "memory": 4, "summary": 5}


def compare_snapshots(
    a: Json, b: Json, options: DiffOptions | None = None, names: tuple[str, str] = ("a", "b")
) -> DiffReport:
    """Compare any Python values of JSON's kind. `a` is the reference; neither is changed.

    `names` stand for the backends where a snapshot has no `backend_name`.
    """
    return compare_documents(comparable(a), comparable(b), options or DiffOptions(), names)


def compare_documents(a: Json, b: Json, options: DiffOptions, names: tuple[str, str]) -> DiffReport:
    """Compare two values that came from `parse_json`, `comparable` or `read_sections`."""
    report = _compare(a, b, options, names)
    orphans = _orphans_in(report)
    if options.ignore and orphans:
        # A result whose call was only ignored is no orphan.
        seeming = orphans - _orphans_in(_compare(a, b, replace(options, ignore=()), names))
        report.warnings = [
            each for each in report.warnings if (each.side, each.message) not in seeming
        ]
    return report


def _orphans_in(report: DiffReport) -> set[tuple[object, str]]:
    return {(each.side, each.message) for each in report.warnings if each.type == "orphan-result"}


def _compare(a: Json, b: Json, options: DiffOptions, names: tuple[str, str]) -> DiffReport:
    if not options.plain and type(a) is type(b):
        for at in ((), ("sessions",)):
            lists = [next(find(side, at, open_strings=False), (at, None))[1] for side in (a, b)]
            if any(map(is_session_list, lists)) and all(_is_list_of_sessions(x) for x in lists):
                return _compare_session_lists(a, b, at, options, names)
        if any(is_snapshot(side) or is_item_list(side) for side in (a, b)):
            return _compare_sessions(a, b, options, (_name(a, names[0]), _name(b, names[1])))
    old = options.pruned(in_full(a))
    new = options.pruned(in_full(b))
    findings = _data_findings(old, new, options)
    return conclude(findings, options, names, lambda: max(count_fields(old), count_fields(new)))


def _data_findings(a: Json, b: Json, options: DiffOptions) -> list[DiffFinding]:
    """The differences in two documents, which may hold messages or checkpoints anywhere."""
    from cassette.compare.shapes import generated_places

    if same(a, b):
        return []
    sides = []
    for value in (a, b):
        places = () if options.plain or options.exact else generated_places(value)
        sides.append(Blanker(options.correspond, options.masker()).blank(value, places))
    old, new = sides
    findings = list(map(DiffFinding.of, changes(old.value, new.value)))
    return findings + broken_ids(paired_ids(old, new))


def _name(value: Json, fallback: str) -> str:
    if isinstance(value, dict) and value.get("backend_name"):
        return str(value["backend_name"])
    return fallback


class _SessionPair:
    """Two sessions that are compared. They lie at `at` in their documents."""

    def __init__(self, a: Json, b: Json, options: DiffOptions, at: Path = ()) -> None:
        self._options = options
        self._at = at
        self._mask = options.masker()
        self._has_messages = not options.exact and isinstance(a, list) and any(map(is_item, a + b))
        self._has_further_ids = self._has_messages or bool(options.correspond)
        self.a, self.b = spelled_alike(a, b)
        self.old, self.new = self._stored(self.a), self._stored(self.b)

    def _stored(self, value: Json) -> StoredSession:
        if self._options.ignore and not self._at:
            value = self._options.pruned(in_full(value))
        if self._options.masks or self._has_further_ids:
            return StoredSession(value, lambda content, path: self._blank(content, path).value)
        return StoredSession(value)

    def _blank(self, value: Json, path: Path) -> Blanked:
        places: Places = ()
        if self._has_messages:
            from cassette.compare.shapes import generated_places

            places = generated_places(value)
        # A blanker remembers ids, but an event has to read the same each time.
        blanker = Blanker(self._options.correspond, self._mask)
        return blanker.blank(value, places, (*self._at, *path))

    def findings(self) -> list[DiffFinding]:
        old, new, exact = self.old, self.new, self._options.exact
        lists = [
            (events, new.lists[name]) for name, events in old.lists.items() if name in new.lists
        ]
        pairings, findings = pair_lists(lists, exact=exact)
        for query, hits in old.hits.items():
            if query in new.hits:
                pairing, found = pair_memory(hits, new.hits[query], exact=exact)
                pairings.append(pairing)
                findings += found
        labels = NAMES if exact else LABELS
        was = self._blank(old.rest(new, labels), ())
        now = self._blank(new.rest(old, labels), ())
        findings += map(DiffFinding.of, changes(was.value, now.value))
        if self._has_further_ids:
            findings += broken_ids([*self._ids_in_events(pairings), *paired_ids(was, now)])
        findings.sort(key=_reading_order)
        score_wording(findings, self.a, self.b, self._options.summary_similarity)
        if self._at:
            return [replace(found, path=(*self._at, *found.path)) for found in findings]
        return findings

    def _ids_in_events(self, pairings: list[Pairing]) -> Iterator[tuple[Path, Json, Json]]:
        """The further ids, a message's or the user's, at the same places of paired events."""
        for pairing in pairings:
            for i, j in pairing.pairs:
                was = self._blank(pairing.a.unfiltered(i), pairing.path(i))
                now = self._blank(pairing.b.unfiltered(j), pairing.path(j))
                for path, old_id, new_id in paired_ids(was, now):
                    yield pairing.path(j, *path), old_id, new_id

    def locate(self, difference: ReportedDifference, path: Path) -> None:
        path = path[len(self._at) :]
        difference.session_id = session_id_of(self.a) or session_id_of(self.b)
        difference.event_index = _event_index(path)
        if path and path[0] == "summary":
            difference.summary_id = summary_id_of(self.a, self.b)

    def add_remarks(self, report: DiffReport) -> None:
        """Add the summary issues, and a warning for what is wrong within either side."""
        backends = (report.reference_backend, report.candidate_backend)
        prefix = format_path(self._at) + "." if self._at else ""

        def ignored(path: Path) -> bool:
            return self._options.ignores((*self._at, *path))

        for issue in summary_issues(self.a, self.b, backends, ignored):
            report.summary_issues.append(replace(issue, field_path=prefix + issue.field_path))
        for session, side, backend in zip((self.old, self.new), SIDES, backends, strict=True):
            for notice in broken_invariants(session):
                path = f"{prefix}{notice.field_path}"
                report.warnings.append(replace(notice, side=side, backend=backend, field_path=path))

    def fields(self) -> int:
        return max(_fields(self.old), _fields(self.new))


def _compare_sessions(
    a: Json, b: Json, options: DiffOptions, backends: tuple[str, str]
) -> DiffReport:
    pair = _SessionPair(a, b, options)
    report = conclude(pair.findings(), options, backends, pair.fields, pair.locate)
    pair.add_remarks(report)
    report.warnings.sort(key=lambda notice: notice.type == "unused-rule")
    return report.judged()


def _is_list_of_sessions(value: Json) -> bool:
    return value == [] or is_session_list(value)


def _compare_session_lists(
    a: Json, b: Json, at: Path, options: DiffOptions, backends: tuple[str, str]
) -> DiffReport:
    """Compare the sessions that both documents list at `at`. Their order does not count."""
    a, b = options.pruned(in_full(a)), options.pruned(in_full(b))
    findings = []
    if at:
        findings += _data_findings(without(a, at), without(b, at), options)
        a, b = a.get(at[0], []), b.get(at[0], [])
    partners = _partner_sessions(a, b)
    for i in sorted(set(range(len(a))) - set(partners.values())):
        findings.append(DiffFinding((*at, i), "removed", old=_outline(a[i])))
    pairs = {}
    for j, session in enumerate(b):
        if j not in partners:
            findings.append(DiffFinding((*at, j), "added", new=_outline(session)))
            continue
        partner = a[partners[j]]
        if not options.exact and _has_generated_id(partner) and _has_generated_id(session):
            session = session | {"id": partner["id"]}
        pairs[j] = _SessionPair(partner, session, options, (*at, j))
        findings += pairs[j].findings()

    def locate(difference: ReportedDifference, path: Path) -> None:
        if len(path) > len(at) + 1 and path[: len(at)] == at:
            pairs[int(path[len(at)])].locate(difference, path)

    report = conclude(
        findings, options, backends, lambda: max(count_fields(a), count_fields(b)), locate
    )
    for pair in pairs.values():
        pair.add_remarks(report)
    return report.judged()


def _partner_sessions(a: list[Json], b: list[Json]) -> dict[int, int]:
    """For each position in `b`, that in `a`: by owner and id, or else in order if ids are UUIDs."""
    partners: dict[int, int] = {}
    for key_of in (_identity, _identity_unless_generated):
        taken = set(partners.values())
        waiting: defaultdict[bytes, deque[int]] = defaultdict(deque)
        for i, session in enumerate(a):
            if i not in taken:
                waiting[key_of(session)].append(i)
        for j, session in enumerate(b):
            if j not in partners and waiting[key_of(session)]:
                partners[j] = waiting[key_of(session)].popleft()
    return partners


def _identity(session: Json) -> bytes:
    return canonical_bytes(list(_outline(session).values()))


def _identity_unless_generated(session: Json) -> bytes:
    if _has_generated_id(session):
        session = session | {"id": None}
    return _identity(session)


def _has_generated_id(session: Json) -> bool:
    return _UUID.fullmatch(str(session.get("id"))) is not None


def _outline(session: Json) -> dict[str, Json]:
    """Whose a session is, and its id."""
    return {key: session[key] for key in (*_OWNER_KEYS, "session_id", "id") if key in session}


def _event_index(path: Path) -> int | None:
    """The position of the event that `path` leads into, in a snapshot or a bare list."""
    for step in path[:2]:
        if isinstance(step, int):
            return step
        if step not in EVENT_LISTS:
            break
    return None


def _reading_order(finding: DiffFinding) -> tuple[int, list[tuple[bool, str | int]]]:
    section = _SECTION_ORDER.get(str(finding.path[0]), 0) if finding.path else 0
    return section, [(isinstance(step, str), step) for step in finding.path]


def _fields(session: StoredSession) -> int:
    """The number of fields that are compared, which labels are not."""
    fields = count_fields(in_full(session.value))
    if isinstance(session.value, dict):
        fields -= len(session.value.keys() & LABELS)
    return fields
