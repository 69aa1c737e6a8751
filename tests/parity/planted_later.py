"""Bugs in awkward data and in how operations meet. Most are of kinds that were missed once."""

import base64
import fnmatch
import re
import time
import unicodedata

from planted import Sound, parts, with_texts


def walk(value, change):
    if isinstance(value, dict):
        value = {key: walk(member, change) for key, member in value.items()}
    elif isinstance(value, list):
        value = [walk(item, change) for item in value]
    return change(value)


class ChangesValues:
    """Passes each value in state through `change`."""

    def set(self, state, name, value):
        state[name] = walk(value, self.change)


class ChangesReads:
    """Passes the events that are read through `change`."""

    def read_session(self, session):
        stored = super().read_session(session)
        return stored and stored | {"events": self.change(stored["events"])}


class RefusesDollarKeys(ChangesValues, Sound):
    def change(self, value):
        if isinstance(value, dict) and any(key.startswith("$") for key in value):
            raise ValueError("a key cannot start with $")
        return value


class RevivesMarkedDates(ChangesValues, Sound):
    def change(self, value):
        if isinstance(value, dict) and value.keys() == {"$date"}:
            return value["$date"]
        return value


class CamelCasesKeys(ChangesValues, Sound):
    def change(self, value):
        if not isinstance(value, dict):
            return value
        return {re.sub(r"_([a-z])", lambda m: m[1].upper(), key): value[key] for key in value}


class StringListsAsSets(ChangesValues, Sound):
    def change(self, value):
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return list(dict.fromkeys(value))
        return value


class InfinityAsNull(ChangesValues, Sound):
    def change(self, value):
        return None if value == float("inf") else value


class TwentyLevels(ChangesValues, Sound):
    def change(self, value):
        if "{'in': [" * 10 in repr(value):
            raise ValueError("nested too deeply")
        return value


class FormatsPercentSigns(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: text.replace("%%", "%"))


class StripsByteOrderMark(Sound):
    def encode(self, event):
        return with_texts(event, lambda text: text.removeprefix("\ufeff"))


class ChunksSplitCharacters(Sound):
    def encode(self, event):
        return with_texts(event, self.through_chunks)

    def through_chunks(self, text, size=255 * 1024):
        data = text.encode()
        chunks = [data[start : start + size] for start in range(0, len(data), size)]
        return "".join(chunk.decode(errors="replace") for chunk in chunks)


class StripsZeroBytes(Sound):
    def encode(self, event):
        for file in filter(None, (part.get("inline_data") for part in parts(event))):
            data = base64.urlsafe_b64decode(file["data"]).rstrip(b"\0")
            file["data"] = base64.urlsafe_b64encode(data).decode()
        return event


class OneFileAnEvent(Sound):
    def encode(self, event):
        files = [part["inline_data"] for part in parts(event) if "inline_data" in part]
        for file in files:
            file["data"] = files[-1]["data"]
        return event


class ClampsFutureTimes(Sound):
    def encode(self, event):
        return event | {"timestamp": min(event["timestamp"], time.time() + 300)}


class IdsIgnoreEndSpaces(Sound):
    def key(self, session):
        return tuple(name.rstrip() for name in session)


class IdsAsMacFileNames(Sound):
    def key(self, session):
        return tuple(unicodedata.normalize("NFD", name) for name in session)


class JoinsUserKeyWithUnderscore(Sound):
    def scope(self, session, name):
        if name.startswith("user:"):
            return f"{session.app_name}_{session.user_id}"
        return super().scope(session, name)


class ListsUsersByPattern(Sound):
    def list_sessions(self, session):
        same_app = [other for other in self.db["index"] if other.app_name == session.app_name]
        return [o.session_id for o in same_app if fnmatch.fnmatchcase(o.user_id, session.user_id)]


class ListSkipsHiddenFiles(Sound):
    def list_sessions(self, session):
        return [name for name in super().list_sessions(session) if not name.startswith(".")]


class ListRaisesWhenEmpty(Sound):
    def list_sessions(self, session):
        names = super().list_sessions(session)
        if not names:
            raise FileNotFoundError(session.user_id)
        return names


class ListsUserStateAsSession(Sound):
    def list_sessions(self, session):
        names = super().list_sessions(session)
        if self.scope(session, "user:") in self.db:
            names.append("state")
        return names


class StateSharesTheSessionsFields(Sound):
    def set(self, state, name, value):
        if name not in ("id", "events"):
            super().set(state, name, value)


class UserPrefixWithoutColon(Sound):
    def scope(self, session, name):
        return super().scope(session, "user:" if name.startswith("user") else name)


class OwnKeyHidesUsersKey(Sound):
    def read_session(self, session):
        stored = super().read_session(session)
        for name in self.db.get(self.scope(session, ""), {}):
            stored["state"].pop(f"user:{name}", None)
        return stored


class LateUserStateFindsNoRow(Sound):
    def apply(self, session, delta):
        if self.record(session)["events"] and self.scope(session, "user:") not in self.db:
            delta = {name: delta[name] for name in delta if not name.startswith("user:")}
        super().apply(session, delta)


class StateGoesByTheClock(Sound):
    def append_event(self, session, event):
        self.is_late = any(
            event["timestamp"] < e.get("timestamp", 0) for e in self.record(session)["events"]
        )
        super().append_event(session, event)
        self.is_late = False

    def apply(self, session, delta):
        if not getattr(self, "is_late", False):
            super().apply(session, delta)


class PagesByTime(ChangesReads, Sound):
    """The second page starts after the time at which the first ends."""

    def change(self, events):
        rest = [e for e in events[50:] if e.get("timestamp") != events[49].get("timestamp")]
        return events[:50] + rest


class OnePageOfAMegabyte(ChangesReads, Sound):
    def change(self, events):
        size = 0
        for number, event in enumerate(events, 1):
            size += len(str(event).encode())
            if size > 2**20:
                return events[:number]
        return events


class AThousandRows(ChangesReads, Sound):
    def change(self, events):
        return events[:1000]


class GroupsByInvocation(ChangesReads, Sound):
    def change(self, events):
        order = list(dict.fromkeys(event.get("invocation_id") for event in events))
        return sorted(events, key=lambda event: order.index(event.get("invocation_id")))


class RecentGoesByTheClock(Sound):
    def read_recent(self, session, limit):
        stored = self.read_session(session)
        if stored:
            stored["events"] = sorted(stored["events"], key=lambda e: e["timestamp"])[-limit:]
        return stored


class RecentLacksSharedState(Sound):
    def read_recent(self, session, limit):
        stored = super().read_recent(session, limit)
        return stored and stored | {"state": self.db.get(self.scope(session, ""), {})}


class DeletesOneBatch(Sound):
    def delete_session(self, session):
        self.db["left", session] = self.record(session)["events"][25:]
        super().delete_session(session)

    def create_session(self, session, state):
        super().create_session(session, state)
        self.record(session)["events"] += self.db.pop(("left", session), [])


class DeletionTakesUsersMemory(Sound):
    def delete_session(self, session):
        super().delete_session(session)
        self.memory(session).clear()


class SummaryOutlivesDeletion(Sound):
    def delete_session(self, session):
        self.db["summary", session] = self.record(session).get("summary")
        super().delete_session(session)

    def create_session(self, session, state):
        super().create_session(session, state)
        if self.db.get(("summary", session)):
            self.record(session)["summary"] = self.db["summary", session]


class CompactionClearsState(Sound):
    def compact(self, session, summarizer):
        self.db.pop(self.scope(session, ""), None)
        return super().compact(session, summarizer)


class ReloadClearsState(Sound):
    def reload_session(self, session):
        self.db.pop(self.scope(session, ""), None)


class RetryMissesTheArchive(Sound):
    def is_retry(self, session, event):
        return any(e["id"] == event["id"] for e in self.record(session)["events"])


class RetryOverwrites(Sound):
    def append_event(self, session, event):
        for stored in self.record(session)["events"]:
            if stored["id"] == event["id"]:
                stored["content"] = event["content"]
        super().append_event(session, event)


class SecondWriterKnowsNoIds(Sound):
    def append_as_second_writer(self, session, event):
        self.is_retry = lambda *_: False
        super().append_as_second_writer(session, event)


class MemoryKeyedByEventId(Sound):
    def search_memory(self, session, query):
        by_id = {e["id"]: e["content"] for events in self.memory(session).values() for e in events}
        return [{"content": content} for content in by_id.values() if self.finds(query, content)]


class MemoryGivesThreeHits(Sound):
    def search_memory(self, session, query):
        return super().search_memory(session, query)[:3]


BUGS = [kind.__name__ for kind in Sound.__subclasses__() if kind.__module__ == __name__]
