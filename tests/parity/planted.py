"""A sound backend with every optional method, and backends with one bug each."""

import json
import unicodedata
from collections import defaultdict
from copy import deepcopy

DATABASES = defaultdict(dict)


class Sound:
    """Objects of one class share a database, as the connections to a server would."""

    def __init__(self):
        self.db = DATABASES[type(self)]

    def key(self, session):
        return session

    def scope(self, session, name):
        if name.startswith("app:"):
            return ("app", session.app_name)
        if name.startswith("user:"):
            return ("user", session.app_name, session.user_id)
        return ("own", self.key(session))

    def record(self, session):
        return self.db.get(self.key(session))

    def apply(self, session, delta):
        for name, value in delta.items():
            if not name.startswith("temp:"):
                self.set(self.db.setdefault(self.scope(session, name), {}), name, value)

    def set(self, state, name, value):
        state[name] = deepcopy(value)

    def encode(self, event):
        return event

    def create_session(self, session, state):
        self.db.setdefault(self.key(session), {"events": [], "historical_events": []})
        self.db.setdefault("index", {})[session] = True
        self.apply(session, state)

    def is_retry(self, session, event):
        record = self.record(session)
        return any(e["id"] == event["id"] for e in record["events"] + record["historical_events"])

    def append_event(self, session, event):
        if self.is_retry(session, event):
            return
        delta = event["actions"]["state_delta"]
        self.apply(session, delta)
        lasting = {name: delta[name] for name in delta if not name.startswith("temp:")}
        event = event | {"actions": event["actions"] | {"state_delta": lasting}}
        self.record(session)["events"].append(self.encode(deepcopy(event)))

    def append_as_second_writer(self, session, event):
        self.append_event(session, event)

    def reload_session(self, session):
        assert self.record(session) is not None

    def read_session(self, session):
        if self.record(session) is None:
            return None
        state = {}
        for name in ("app:", "user:", ""):
            state |= self.db.get(self.scope(session, name), {})
        return deepcopy(self.record(session) | {"state": state})

    def read_recent(self, session, limit):
        stored = self.read_session(session)
        return stored and stored | {"events": stored["events"][-limit:]}

    def list_sessions(self, session):
        return [other.session_id for other in self.db["index"] if other[:2] == session[:2]]

    def delete_session(self, session):
        self.db.pop(self.key(session), None)
        self.db.pop(self.scope(session, ""), None)
        self.db["index"].pop(session, None)

    def seconds_to_expiry(self, session):
        return None

    def memory(self, session):
        return self.db.setdefault(("memory", *session[:2]), {})

    def store_memory(self, session):
        self.memory(session)[session] = deepcopy(self.record(session)["events"])

    def search_memory(self, session, query):
        contents = [e["content"] for events in self.memory(session).values() for e in events]
        return [{"content": content} for content in contents if self.finds(query, content)]

    def finds(self, query, content):
        return query.lower() in json.dumps(content, ensure_ascii=False).lower()

    def summarize(self, session, summarizer):
        record = self.record(session)
        text = summarizer(record["events"])
        version = record.get("summary", {}).get("current", {}).get("version", 0) + 1
        record["historical_events"] += record["events"]
        record["events"] = [{"id": f"summary-{version}", "content": {"parts": [{"text": text}]}}]
        current = {"text": text, "version": version, "session_id": session.session_id}
        record["summary"] = {"current": current}

    def compact(self, session, summarizer):
        events = self.record(session)["events"]
        if not events:
            return None
        compaction = {
            "start_timestamp": events[0].get("timestamp"),
            "end_timestamp": events[-1].get("timestamp"),
            "compacted_content": {"parts": [{"text": summarizer(events)}]},
        }
        event = events[-1] | {"id": f"compaction-{len(events)}", "content": None}
        event["actions"] = {"state_delta": {}, "compaction": compaction}
        self.append_event(session, event)
        return event

    def remove_sessions(self, sessions):
        self.db.clear()


class Twin(Sound):
    pass


class Microseconds(Twin):
    def encode(self, event):
        return event | {"timestamp": round(event["timestamp"], 6)}


def parts(event):
    return (event["content"] or {}).get("parts", [])


def with_texts(event, change):
    for part in parts(event):
        if "text" in part:
            part["text"] = change(part["text"])
    return event


# Bugs that cases were written to find.


class DropsFirstState(Sound):
    def create_session(self, session, state):
        super().create_session(session, {})


class SharesEventsBetweenUsers(Sound):
    def key(self, session):
        return session.app_name, session.session_id


class ShiftsTimes(Sound):
    def encode(self, event):
        return event | {"timestamp": event["timestamp"] + 3600}


class RenamesEvents(Sound):
    def read_session(self, session):
        stored = super().read_session(session)
        for event in stored["events"] if stored else []:
            event["id"] = event["id"].lower()
        return stored


class KeepsFirstPart(Sound):
    def encode(self, event):
        del parts(event)[1:]
        return event


class RefusesLargeEvents(Sound):
    def encode(self, event):
        if len(json.dumps(event)) > 400_000:
            raise ValueError("item too large")
        return event


class DoesNotDelete(Sound):
    def delete_session(self, session):
        pass


# Bugs written after those cases, without regard to them. The suite grew where it missed one.


class KeepsMilliseconds(Sound):
    def encode(self, event):
        return event | {"timestamp": round(event["timestamp"], 3)}


class OneInvocationId(Sound):
    def encode(self, event):
        return event | {"invocation_id": "unknown"}


class AuthorFromRole(Sound):
    def encode(self, event):
        return event | {"author": "user" if event["author"] == "user" else "agent"}


class RoleFromAuthor(Sound):
    def encode(self, event):
        if event["content"]:
            event["content"]["role"] = "user" if event["author"] == "user" else "model"
        return event


class CutsTextAt64K(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: text[:65_535])


class NormalizesUnicode(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: unicodedata.normalize("NFC", text))


class ThreeByteUtf8(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: "".join(c if ord(c) < 65_536 else "?" for c in text))


class DropsEmptyText(Sound):
    def encode(self, event):
        if parts(event) == [{"text": ""}]:
            event["content"] = None
        return event


class DropsThoughtFlag(Sound):
    def encode(self, event):
        for part in parts(event):
            part.pop("thought", None)
        return event


class DropsImages(Sound):
    def encode(self, event):
        parts(event)[:] = [part for part in parts(event) if "inline_data" not in part]
        return event


class RenumbersCalls(Sound):
    def encode(self, event):
        for part in parts(event):
            if "function_response" in part:
                part["function_response"]["id"] = "call-1"
        return event


class SkipsEventsWithoutContent(Sound):
    def append_event(self, session, event):
        if event["content"]:
            super().append_event(session, event)
        else:
            self.apply(session, event["actions"]["state_delta"])


class DeduplicatesByContent(Sound):
    def is_retry(self, session, event):
        last = self.record(session)["events"][-1:]
        is_same = event["content"] and [e["content"] for e in last] == [event["content"]]
        return is_same or super().is_retry(session, event)


class EventIdsAreGlobal(Sound):
    def is_retry(self, session, event):
        seen = self.db.setdefault("ids", [])
        seen.append(event["id"])
        return seen.count(event["id"]) > 1


class SortsById(Sound):
    def append_event(self, session, event):
        super().append_event(session, event)
        self.record(session)["events"].sort(key=lambda e: ("summary" not in e["id"], e["id"]))


class KeepsHundredEvents(Sound):
    def append_event(self, session, event):
        super().append_event(session, event)
        del self.record(session)["events"][:-100]


class NullDeletesKey(Sound):
    def set(self, state, name, value):
        super().set(state, name, value)
        if value is None:
            del state[name]


class MergesObjects(Sound):
    def set(self, state, name, value):
        if isinstance(value, dict) and isinstance(state.get(name), dict):
            value = state[name] | value
        super().set(state, name, value)


class ExtendsLists(Sound):
    def set(self, state, name, value):
        if isinstance(value, list) and isinstance(state.get(name), list):
            value = state[name] + value
        super().set(state, name, value)


class SkipsEqualValues(Sound):
    """Python takes 1 for True."""

    def set(self, state, name, value):
        if name not in state or state[name] != value:
            super().set(state, name, value)


class NumbersAsDoubles(Sound):
    def set(self, state, name, value):
        super().set(state, name, float(value) if type(value) is int else value)


class UserStateAcrossApps(Sound):
    def scope(self, session, name):
        if name.startswith("user:"):
            return ("user", session.user_id)
        return super().scope(session, name)


class CreationResetsUserState(Sound):
    def create_session(self, session, state):
        self.db.pop(self.scope(session, "user:"), None)
        super().create_session(session, state)


class IdsIgnoreCase(Sound):
    def key(self, session):
        return session._replace(session_id=session.session_id.lower())


class JoinsKeyWithColons(Sound):
    def key(self, session):
        return ":".join(session)


class CutsIdsAt64(Sound):
    def key(self, session):
        return session._replace(session_id=session.session_id[:64])


class DeletesByPrefix(Sound):
    def delete_session(self, session):
        for other in list(self.db["index"]):
            if other[:2] == session[:2] and other.session_id.startswith(session.session_id):
                super().delete_session(other)


class DeletionTakesUserState(Sound):
    def delete_session(self, session):
        super().delete_session(session)
        self.db.pop(self.scope(session, "user:"), None)


class ListsDeletedSessions(Sound):
    def delete_session(self, session):
        super().delete_session(session)
        self.db["index"][session] = True


class ListsOnePage(Sound):
    def list_sessions(self, session):
        return super().list_sessions(session)[:20]


class RecentGivesOldest(Sound):
    def read_recent(self, session, limit):
        stored = self.read_session(session)
        return stored | {"events": stored["events"][:limit]}


class RecentLacksState(Sound):
    def read_recent(self, session, limit):
        return super().read_recent(session, limit) | {"state": {}}


class CachesReads(Sound):
    def read_session(self, session):
        return self.db.setdefault(("cache", session), super().read_session(session))


class WritesBackItsOwnCopy(Sound):
    def append_event(self, session, event):
        copies = vars(self).setdefault("copies", {})
        record = self.record(session)
        if record["events"] and not record["historical_events"]:
            record["events"] = copies.get(session, record["events"])
        super().append_event(session, event)
        copies[session] = list(record["events"])


class NeverCommits(Sound):
    def __init__(self):
        self.db = {}


class ExpiresInADay(Sound):
    def seconds_to_expiry(self, session):
        return 86_400


class MemoryHoldsOneSession(Sound):
    def store_memory(self, session):
        self.memory(session).clear()
        super().store_memory(session)


class SummaryDropsArchive(Sound):
    def summarize(self, session, summarizer):
        super().summarize(session, summarizer)
        self.record(session)["historical_events"] = []


class SummaryClearsState(Sound):
    def summarize(self, session, summarizer):
        super().summarize(session, summarizer)
        self.db.pop(self.scope(session, ""), None)


class CompactionRangeInSeconds(Sound):
    def encode(self, event):
        compaction = event["actions"].get("compaction")
        if compaction:
            compaction["end_timestamp"] = int(compaction["end_timestamp"])
        return event


class TrimsText(Sound):
    def encode(self, event):
        return with_texts(event, str.strip)


class EscapesHtml(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: text.replace("'", "&#39;"))


class JoinsTextParts(Sound):
    def encode(self, event):
        found = parts(event)
        if len(found) > 1 and all("text" in part for part in found[:2]):
            found[:2] = [found[0] | {"text": found[0]["text"] + found[1]["text"]}]
        return event


class ArgumentsAsText(Sound):
    def encode(self, event):
        for part in parts(event):
            if "function_call" in part:
                part["function_call"]["args"] = json.dumps(part["function_call"]["args"])
        return event


class DropsNullArguments(Sound):
    def encode(self, event):
        for call in filter(None, (part.get("function_call") for part in parts(event))):
            call["args"] = {k: v for k, v in call["args"].items() if v is not None}
        return event


class ForgetsDeltas(Sound):
    def encode(self, event):
        event["actions"]["state_delta"] = {}
        return event


class ForcesTimeForward(Sound):
    def append_event(self, session, event):
        times = [e.get("timestamp", 0) for e in self.record(session)["events"]]
        super().append_event(session, event | {"timestamp": max([*times, event["timestamp"]])})


class OneEventAnInstant(Sound):
    def is_retry(self, session, event):
        times = [e.get("timestamp") for e in self.record(session)["events"]]
        is_taken = event["content"] and event["timestamp"] in times
        return is_taken or super().is_retry(session, event)


class RetryAppliesStateAgain(Sound):
    def append_event(self, session, event):
        self.apply(session, event["actions"]["state_delta"])
        super().append_event(session, event)


class DeltaReplacesState(Sound):
    def apply(self, session, delta):
        if delta:
            self.db.pop(self.scope(session, ""), None)
        super().apply(session, delta)


class DotsMakeNesting(Sound):
    def set(self, state, name, value):
        outer, dot, inner = name.partition(".")
        super().set(state, outer, {inner: value} if dot else value)


class AppStatePerUser(Sound):
    def scope(self, session, name):
        if name.startswith("app:"):
            return ("app", *session[:2])
        return super().scope(session, name)


class CopiesSharedStateAtCreation(Sound):
    def create_session(self, session, state):
        super().create_session(session, state)
        self.db[self.scope(session, "")] = super().read_session(session)["state"]


class ListsOnlySessionsWithEvents(Sound):
    def list_sessions(self, session):
        names = super().list_sessions(session)
        return [n for n in names if self.record(session._replace(session_id=n))["events"]]


class ListsOncePerEvent(Sound):
    def list_sessions(self, session):
        listed = []
        for name in super().list_sessions(session):
            listed += [name] * max(1, len(self.record(session._replace(session_id=name))["events"]))
        return listed


class DeletesForEveryUser(Sound):
    def delete_session(self, session):
        for other in list(self.db["index"]):
            if other.session_id == session.session_id:
                super().delete_session(other)


class DeletionLeavesState(Sound):
    def delete_session(self, session):
        self.db.pop(self.key(session))
        self.db["index"].pop(session)


class RecentIsReversed(Sound):
    def read_recent(self, session, limit):
        stored = super().read_recent(session, limit)
        return stored | {"events": stored["events"][::-1]}


class RecentTrimsTheStore(Sound):
    def read_recent(self, session, limit):
        del self.record(session)["events"][:-limit]
        return self.read_session(session)


class ReloadLosesLastEvent(Sound):
    def reload_session(self, session):
        del self.record(session)["events"][-1:]


class MemoryAcrossApps(Sound):
    def memory(self, session):
        return self.db.setdefault(("memory", session.user_id), {})


class MemorySkipsTheAgent(Sound):
    def finds(self, query, content):
        return super().finds(query, content) and content.get("role") == "user"


class KeepsFirstSummary(Sound):
    def summarize(self, session, summarizer):
        first = self.record(session).get("summary")
        super().summarize(session, summarizer)
        self.record(session)["summary"] = first or self.record(session)["summary"]


class DropsCompactions(Sound):
    def encode(self, event):
        event["actions"].pop("compaction", None)
        return event


class UnixLineEnds(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: text.replace("\r\n", "\n"))


class Latin1(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: text.encode().decode("latin-1"))


class EndsAtNul(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: text.partition("\0")[0])


class ParsesTextAsJson(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: None if text == "null" else text)


class TimesInMilliseconds(Sound):
    def encode(self, event):
        return event | {"timestamp": event["timestamp"] * 1000}


class LowersAuthors(Sound):
    def encode(self, event):
        return event | {"author": event["author"].lower()}


class OneCallAnEvent(Sound):
    def encode(self, event):
        for extra in [part for part in parts(event) if "function_call" in part][1:]:
            parts(event).remove(extra)
        return event


class CallsBeforeText(Sound):
    def encode(self, event):
        parts(event).sort(key=lambda part: "function_call" not in part)
        return event


class DropsToolNameOfResults(Sound):
    def encode(self, event):
        for part in parts(event):
            part.get("function_response", {}).pop("name", None)
        return event


class EmptyArgumentsAsNull(Sound):
    def encode(self, event):
        for call in filter(None, (part.get("function_call") for part in parts(event))):
            call["args"] = call["args"] or None
        return event


class SummarisesLargeResults(Sound):
    def encode(self, event):
        for result in filter(None, (part.get("function_response") for part in parts(event))):
            if len(str(result)) > 100_000:
                result["response"] = {"truncated": True}
        return event


class SortsByTime(Sound):
    def append_event(self, session, event):
        super().append_event(session, event)
        self.record(session)["events"].sort(key=lambda e: e.get("timestamp", 0))


class SortsPositionsAsText(Sound):
    def read_session(self, session):
        stored = super().read_session(session)
        if stored:
            places = sorted(range(len(stored["events"])), key=str)
            stored["events"] = [stored["events"][place] for place in places]
        return stored


class RetryMovesEventLast(Sound):
    def append_event(self, session, event):
        events = self.record(session)["events"]
        events[:] = [e for e in events if e["id"] != event["id"]]
        super().append_event(session, event)


class FirstValueWins(Sound):
    def set(self, state, name, value):
        state.setdefault(name, value)


class SkipsFalsyValues(Sound):
    def set(self, state, name, value):
        if value or name not in state:
            super().set(state, name, value)


class SharedValuesAsText(Sound):
    def set(self, state, name, value):
        super().set(state, name, str(value) if name.startswith("user:") else value)


class NanAsNull(Sound):
    def set(self, state, name, value):
        super().set(state, name, value if value == value else None)


class FifteenDigits(Sound):
    def set(self, state, name, value):
        super().set(state, name, float(f"{value:.15g}") if type(value) is float else value)


class TempWithoutColon(Sound):
    def set(self, state, name, value):
        if not name.startswith("temp"):
            super().set(state, name, value)


class KeepsFirstTempState(Sound):
    def create_session(self, session, state):
        super().create_session(session, state)
        own = self.db.setdefault(self.scope(session, ""), {})
        own |= {name: state[name] for name in state if name.startswith("temp:")}


class FirstStateIsNeverShared(Sound):
    def create_session(self, session, state):
        super().create_session(session, {})
        lasting = {name: state[name] for name in state if not name.startswith("temp:")}
        self.db[self.scope(session, "")] = lasting


class OneStateAUser(Sound):
    def scope(self, session, name):
        return super().scope(session, name if name.startswith("app:") else "user:")


class AsciiIds(Sound):
    def create_session(self, session, state):
        session.session_id.encode("ascii")
        super().create_session(session, state)


class ListsUsersByPrefix(Sound):
    def list_sessions(self, session):
        same_app = [other for other in self.db["index"] if other.app_name == session.app_name]
        return [other.session_id for other in same_app if other.user_id.startswith(session.user_id)]


class CachesTheList(Sound):
    def list_sessions(self, session):
        return self.db.setdefault(("list", *session[:2]), super().list_sessions(session))


class TombstoneOutlivesCreation(Sound):
    def delete_session(self, session):
        super().delete_session(session)
        self.db["tombstone", session] = True

    def read_session(self, session):
        return None if ("tombstone", session) in self.db else super().read_session(session)


class RecentWrapsAround(Sound):
    def read_recent(self, session, limit):
        stored = self.read_session(session)
        return stored | {"events": stored["events"][len(stored["events"]) - limit :]}


class MemoryStoresTwice(Sound):
    def store_memory(self, session):
        self.memory(session).setdefault(session, []).extend(self.record(session)["events"])


class MemoryStoresOnce(Sound):
    def store_memory(self, session):
        if session not in self.memory(session):
            super().store_memory(session)


class SummaryVersionStays(Sound):
    def summarize(self, session, summarizer):
        super().summarize(session, summarizer)
        self.record(session)["summary"]["current"]["version"] = 1


class CompactionRemovesEvents(Sound):
    def compact(self, session, summarizer):
        event = super().compact(session, summarizer)
        del self.record(session)["events"][:-1]
        return event


BUGS = [kind.__name__ for kind in Sound.__subclasses__() if kind is not Twin]
