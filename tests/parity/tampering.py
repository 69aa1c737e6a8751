"""Real framework backends whose store is edited behind the service's back before it is read."""

import sqlite3
from contextlib import closing

import redis

from cassette.parity.trpc import Trpc


class EditedRow(Trpc):
    async def read_session(self, session):
        with closing(sqlite3.connect("s.db")) as database, database:
            database.execute(
                "UPDATE events SET author = 'intruder' WHERE app_name = ? AND content LIKE '%two%'",
                [session.app_name],
            )
        return await super().read_session(session)


class EditedKey(Trpc):
    def __init__(self, url):
        super().__init__(url)
        self.client = redis.from_url(url)

    async def read_session(self, session):
        [key] = self.client.keys(f"session:{session.app_name}:*")
        self.client.set(key, self.client.get(key).replace(b'"two"', b'"edited"'))
        return await super().read_session(session)
