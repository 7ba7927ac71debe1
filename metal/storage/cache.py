"""The reply cache: one SQLite file that several runs may share, written as each reply arrives."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from metal.core.backend import Reply
from metal.storage.codec import check_version, decode_reply, encode_reply
from metal.support.errors import IncompleteError, MetalError

FORMAT_VERSION = 1
_KEYS_PER_QUERY = 500
_LOCK_WAIT_SECONDS = 60


def shared_cache_file() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "metal"
    return Path(os.environ.get("METAL_CACHE_DIR") or default).expanduser() / "replies.sqlite"


class ReplyCache:
    def __init__(self, path: Path | None) -> None:
        """With no path, the replies go to a temporary file."""
        self.path = path
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path or "", timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._set_up()
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error

    def _set_up(self) -> None:
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            self._db.close()
        advice = "Upgrade METAL, or point METAL_CACHE_DIR at another folder."
        check_version(version, FORMAT_VERSION, f"The reply cache {self.path}", advice)
        self._enter_wal_mode()
        # In WAL mode this survives a killed process without a disk flush for each reply.
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA wal_autocheckpoint = 16000")
        if version == 0:
            self._db.executescript(
                f"""BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS replies (
                    key BLOB PRIMARY KEY, model TEXT NOT NULL, reply TEXT NOT NULL
                ) WITHOUT ROWID;
                PRAGMA user_version = {FORMAT_VERSION};
                COMMIT;"""
            )

    def _enter_wal_mode(self) -> None:
        # SQLite does not wait for this lock, and two runs that create the file together both want it.
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        found = {}
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            batch = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT key, reply FROM replies WHERE key IN ({','.join('?' * len(batch))})"
            for key, stored in self._query(query, batch):
                found[key] = decode_reply(json.loads(stored))
                found[key].cached = True
        return found

    def put(self, key: bytes, model: str, reply: Reply) -> None:
        row = (key, model, json.dumps(encode_reply(reply), separators=(",", ":")))
        try:
            self._db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", row)
        except sqlite3.Error as error:
            raise IncompleteError(
                f"Cannot save replies in {self.path or 'a temporary file'}: {error}. Those saved so far are "
                "kept; free some disk space and run the same command to resume."
            ) from error

    def counts(self) -> list[tuple[str, int]]:
        return self._query("SELECT model, COUNT(*) FROM replies GROUP BY model ORDER BY model")

    def clear(self, model: str | None) -> None:
        self._query("DELETE FROM replies WHERE ?1 IS NULL OR model = ?1", [model])
        self._query("VACUUM")

    def close(self) -> None:
        self._db.close()

    def _query(self, query: str, arguments: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._db.execute(query, arguments).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> MetalError:
        return MetalError(
            f"Cannot use the reply cache {self.path}: {error}. Check the disk's free space, move the file "
            "away, or point METAL_CACHE_DIR at another folder."
        )
