"""The server's Prometheus metrics."""

from __future__ import annotations

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from oat._apps.serve.store import Store

_DELAY_BUCKETS = (1, 2, 5, 10, 20, 60, 300, 900, 3600)
_WAITING_TRACES = "runs JOIN traces ON run = runs.id WHERE due IS NOT NULL"


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("oat_requests", "POST requests answered.", ["path", "status"], registry=registry)
        self.spans = Counter("oat_spans", "Spans and log records received.", ["outcome"], registry=registry)
        self.runs = Counter("oat_runs", "Lines for runs made from spans.", ["outcome"], registry=registry)
        self.annotations = Counter("oat_annotations", "Attempts to annotate.", ["outcome"], registry=registry)
        self.delay = Histogram(
            "oat_delay_seconds", "From a run's last span to its score.", buckets=_DELAY_BUCKETS, registry=registry
        )
        self.model = Info("oat_model", "The model in use.", registry=registry)
        for name, table in (("traces", _WAITING_TRACES), ("annotations", "annotations")):
            gauge = Gauge(f"oat_waiting_{name}", f"The {name} that wait in the store.", registry=registry)
            gauge.set_function(partial(self._row_count, table))
        Gauge("oat_store_fullness", "The share of the store in use.", registry=registry).set_function(self._fullness)

    def _row_count(self, table: str) -> float:
        with self._store.transaction() as database:
            return float(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    def _fullness(self) -> float:
        with self._store.transaction() as database:
            return self._store.fullness(database)
