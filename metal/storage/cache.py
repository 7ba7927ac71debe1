"""The reply cache: one SQLite file that several runs may share, written as each reply arrives."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from metal.core.extension.backend import Reply
from metal.storage.codec import check_version, decode_reply, encode_reply
from metal.support.errors import IncompleteError, MetalError

FORMAT_VERSION = 1
_KEYS_PER_QUERY = 500
_LOCK_WAIT_SECONDS = 60
_INSERT = "INSERT OR IGNORE INTO replies VALUES (?, ?, ?)"
_REPLACE = "INSERT OR REPLACE INTO replies VALUES (?, ?, ?)"
# A plain SQLITE_ERROR from these fixed queries means that the table is gone.
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_LOCKED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def shared_cache_file() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "metal"
    return Path(os.environ.get("METAL_CACHE_DIR") or default).expanduser() / "replies.sqlite"


class DamagedCacheError(MetalError):
    """SQLite cannot read the file, so only deleting it helps."""


def delete_cache_file(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


class ReplyCache:
    def __init__(self, path: Path | None, owner: str = "") -> None:
        """With no path, the replies go to a temporary file. Each `owner` has replies of its own."""
        self.path = path
        self._owner = owner.encode()
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path or "", timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error
        try:
            self._set_up()
        except sqlite3.Error as error:
            self._db.close()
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
                );
                PRAGMA user_version = {FORMAT_VERSION};
                COMMIT;"""
            )
        # Earlier releases pass over this table, so it needs no new version.
        self._db.execute("CREATE TABLE IF NOT EXISTS details (key BLOB PRIMARY KEY, model TEXT, facts TEXT)")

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
        """A row that cannot be read is dropped, so that its request is asked again."""
        if not self._owner:
            return self._read(keys)
        asked = {self._owned(key): key for key in keys}
        return {asked[key]: reply for key, reply in self._read(list(asked)).items()}

    def _owned(self, key: bytes) -> bytes:
        return blake2b(self._owner + key, digest_size=16).digest() if self._owner else key

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        found = {}
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            batch = keys[start : start + _KEYS_PER_QUERY]
            marks = ",".join("?" * len(batch))
            query = f"SELECT key, CAST(reply AS BLOB) FROM replies WHERE key IN ({marks})"
            for key, stored in self._query(query, batch):
                with suppress(ValueError, TypeError, LookupError, AttributeError):
                    found[key] = decode_reply(json.loads(stored.decode()))
                    found[key].cached = True
                if key not in found:
                    self._query("DELETE FROM replies WHERE key = ?", [key])
        return found

    def put(self, key: bytes, model: str, reply: Reply, replace: bool = False) -> None:
        self._write(_REPLACE if replace else _INSERT, self._owned(key), model, encode_reply(reply))

    def take_over(self, other: ReplyCache) -> None:
        """Copy another cache's replies over these. One transaction is far cheaper than one for each."""
        rows = other._db.execute("SELECT key, model, reply FROM replies")
        details = other._db.execute("SELECT key, model, facts FROM details WHERE model != ''")
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                self._db.executemany(_REPLACE, ((self._owned(key), *rest) for key, *rest in rows))
                self._db.executemany("INSERT OR REPLACE INTO details VALUES (?, ?, ?)", details)
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def note_refusal(self) -> None:
        """The service has refused the key, so the user will come back with another."""

    def details(self, key: bytes) -> dict[str, Any]:
        for (stored,) in self._query("SELECT CAST(facts AS BLOB) FROM details WHERE key = ?", [key]):
            with suppress(ValueError, TypeError):
                return dict(json.loads(stored))
        return {}

    def put_details(self, key: bytes, model: str, facts: Mapping[str, Any]) -> None:
        self._write("INSERT OR REPLACE INTO details VALUES (?, ?, ?)", key, model, facts)

    def _write(self, statement: str, key: bytes, model: str, value: Any) -> None:
        try:
            self._db.execute(statement, (key, model, _encode(value)))
        except sqlite3.Error as error:
            raise IncompleteError(
                f"Cannot save replies in {self.path or 'a temporary file'}: {error}. {self._advice(error)} "
                "The same command resumes the run."
            ) from error

    def counts(self) -> list[tuple[str, int]]:
        return self._query("SELECT model, COUNT(*) FROM replies GROUP BY model ORDER BY model")

    def clear(self, model: str | None) -> None:
        for table in ("replies", "details"):
            self._query(f"DELETE FROM {table} WHERE ?1 IS NULL OR model = ?1", [model])
        self._query("VACUUM")

    def close(self) -> None:
        self._db.close()

    def _query(self, query: str, arguments: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._db.execute(query, arguments).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> MetalError:
        kind = DamagedCacheError if _code(error) in _DAMAGED else MetalError
        return kind(f"Cannot use the reply cache {self.path}: {error}. {self._advice(error)}")

    def _advice(self, error: Exception) -> str:
        if _code(error) in _DAMAGED:
            shared = self.path == shared_cache_file()
            return "The file is damaged; " + ("'metal cache clear' deletes it." if shared else "delete it.")
        if _code(error) in _LOCKED:
            return (
                "Another program holds it, or it is on a network disk, where SQLite cannot share it. "
                "Point METAL_CACHE_DIR at a local folder."
            )
        return "Check the folder's permissions and free space, or point METAL_CACHE_DIR at another."


def _code(error: Exception) -> int:
    """SQLite's primary result code."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
