"""Deleting old spans. A scored run's spans are kept while the store has room, so that a late span can join them."""

from __future__ import annotations

import sqlite3

from oat._apps.serve.store import Store

_KEPT_SECONDS = 24 * 3600
_CROWDED_SHARE = 0.5
# Exporters give up on a batch well within this time.
_RETRY_SECONDS = 600
_MOST_AT_ONCE = 500


def forget_old(store: Store, now: float) -> bool:
    """Delete the spans of scored runs that are old or in the way, and return whether there may be more."""
    with store.transaction() as database:
        query = "SELECT id, last_span FROM runs WHERE due IS NULL ORDER BY last_span LIMIT ?"
        for run, last_span in database.execute(query, [_MOST_AT_ONCE]).fetchall():
            if last_span > now - _KEPT_SECONDS and store.fullness(database) <= _CROWDED_SHARE:
                break
            database.execute(
                "REPLACE INTO forgotten SELECT trace, ?, group_concat(spans.id, ' ') "
                "FROM traces JOIN spans ON trace = traces.id WHERE run = ? GROUP BY trace",
                [last_span, run],
            )
            delete_run(database, run)
        else:
            if database.execute(query, [1]).fetchone():
                return True
        kept = _RETRY_SECONDS if store.fullness(database) > _CROWDED_SHARE else _KEPT_SECONDS
        database.execute("DELETE FROM forgotten WHERE time < ?", [now - kept])
    return False


def delete_run(database: sqlite3.Connection, run: str) -> None:
    database.execute("DELETE FROM spans WHERE trace IN (SELECT id FROM traces WHERE run = ?)", [run])
    for table in ("traces", "links", "lines"):
        database.execute(f"DELETE FROM {table} WHERE run = ?", [run])
    database.execute("DELETE FROM runs WHERE id = ?", [run])
