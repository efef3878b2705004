"""Annotations on their way to a target. They wait in the store for as long as it is down."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterable

import msgspec

from oat._apps.annotate.annotation import Annotation
from oat._apps.annotate.target import BATCH_SIZE, Target, deliver
from oat._apps.serve.metrics import Metrics
from oat._apps.serve.store import Store
from oat._data.readers.viewers.viewer import ViewerError
from oat._errors import OatError
from oat._io.text import counted

# A viewer may get a trace later than oat does, or never, if it is sent a sample.
_GIVE_UP_SECONDS = 3600
_SHORTEST_PAUSE_SECONDS = 1


class Forwarder:
    def __init__(self, store: Store, target: Target, metrics: Metrics, warn: Callable[[str], None]) -> None:
        self._store, self._target, self._metrics, self._warn = store, target, metrics, warn

    def queue(self, database: sqlite3.Connection, annotations: Iterable[Annotation]) -> None:
        rows = ((one.id, one.time, msgspec.json.encode(one)) for one in annotations)
        database.executemany("REPLACE INTO annotations VALUES (?, ?, NULL, ?)", rows)

    def send_batch(self, now: float) -> bool:
        """Send one batch, and return whether there was anything to send."""
        with self._store.transaction() as database:
            query = "SELECT id, first_refused, annotation FROM annotations WHERE due <= ? ORDER BY due LIMIT ?"
            rows = database.execute(query, [now, BATCH_SIZE]).fetchall()
        if not rows:
            return False
        try:
            refused = deliver(self._target, [msgspec.json.decode(row[2], type=Annotation) for row in rows])
        except ViewerError as error:
            raise OatError(f"cannot annotate: {error}. Annotations wait until the target is back.") from error
        dropped = []
        with self._store.transaction() as database:
            for key, first_refused, annotation in rows:
                waited = now - (first_refused or now)
                if key in refused and waited < _GIVE_UP_SECONDS:
                    due = now + max(waited, _SHORTEST_PAUSE_SECONDS)  # The pause doubles with each refusal.
                    update = "UPDATE annotations SET due = ?, first_refused = ? WHERE id = ?"
                    database.execute(update, [due, now - waited, key])
                    continue
                # The same place may have been given a newer annotation meanwhile, which stays.
                database.execute("DELETE FROM annotations WHERE id = ? AND annotation = ?", [key, annotation])
                if key in refused:
                    dropped.append(refused[key])
        self._metrics.annotations.labels("sent").inc(len(rows) - len(refused))
        self._metrics.annotations.labels("refused").inc(len(refused))
        self._metrics.annotations.labels("dropped").inc(len(dropped))
        if dropped:
            self._warn(
                f"gave up on {counted(len(dropped), 'annotation')} that the target refused for an hour "
                f"({dropped[0]}). Once it has the traces, run `oat annotate` on the results."
            )
        return True
