"""The `user:` and `app:` state of tRPC-Agent and ADK, which outlives the sessions that share it."""

from collections.abc import Callable, Iterator
from typing import Any

from cassette.parity.backend import SessionKey
from cassette.parity.redis_keys import SessionKeys
from cassette.parity.stores.folder import Stored
from cassette.values.json import Json

SHARED_STATE = "shared state"


def merged_state(own: Json, of_user: Json, of_app: Json) -> Json:
    """A session's state as its agent sees it."""
    state = dict(own or {})
    for prefix, shared in (("user:", of_user), ("app:", of_app)):
        for key, value in (shared or {}).items():
            state[prefix + key] = value
    return dict(sorted(state.items()))


def stored_state(state: Json, app: str, user: str | None = None) -> Stored:
    """A user's or an app's state, as a session with no id, which `diff` and `parity` can read."""
    content: Json = {"app_name": app, "user_id": user, "session_id": None, "events": []}
    if user is None:
        return Stored((app,), {**content, "state": merged_state(None, None, state)})
    return Stored((app, user), {**content, "state": merged_state(None, state, None)})


class RedisStates:
    """The shared states in Redis. It is told of each session, and then knows which are left."""

    def __init__(
        self,
        client: Any,
        keys_of: Callable[[SessionKey], SessionKeys],
        redis_type: str,
        read_state: Callable[[str], Json],
    ) -> None:
        self._client = client
        self._keys_of = keys_of
        self._redis_type = redis_type
        self._read_state = read_state
        self._held: set[str] = set()
        self._apps: set[str] = set()

    def note(self, session: SessionKey) -> None:
        keys = self._keys_of(session)
        self._held.update((keys.user_state, keys.app_state))
        self._apps.add(session.app_name)

    def without_sessions(self, apps: list[str]) -> Iterator[Stored]:
        self._apps.update(apps)
        for key, app, user in self._owners():
            if key in self._held or (apps and app not in apps):
                continue
            state = self._read_state(key)
            if state:
                yield stored_state(state, app, user)

    def _owners(self) -> Iterator[tuple[str, str, str | None]]:
        """The key of each state, with its app and its user."""
        bare = self._keys_of(SessionKey("", "", ""))
        for key, app in self._keys_after(bare.app_state):
            self._apps.add(app)
            yield key, app, None
        for key, names in self._keys_after(bare.user_state.removesuffix(":")):
            if ":" in names:
                app = self._app_of(names)
                yield key, app, names.removeprefix(f"{app}:")

    def _keys_after(self, prefix: str) -> Iterator[tuple[str, str]]:
        for key in self._client.scan_iter(f"{prefix}*", count=1000, _type=self._redis_type):
            yield key, key.removeprefix(prefix)

    def _app_of(self, names: str) -> str:
        """The app in `APP:USER`. Either name may hold a colon, so a known app goes first."""
        known = [app for app in self._apps if names.startswith(f"{app}:")]
        return max(known, key=len, default=names.partition(":")[0])
