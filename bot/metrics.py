"""Prometheus metrics. They hold counts and times, and never an id or a text."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from ..engine import BeamchatError
from .conversation import Conversation

OUTCOMES = ("answered", "withdrawn", "busy", "failed", "undelivered")
LOOPBACK = "127.0.0.1"


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()  # a host bot may use the default one
        self.mentions = Counter("beamchat_mentions", "Prompts, by outcome.", ["outcome"], registry=self._registry)
        self._seconds = Histogram("beamchat_reply_seconds", "From a mention to its reply.", registry=self._registry)
        for outcome in OUTCOMES:  # an alert on a rise needs the zero before it
            self.mentions.labels(outcome)

    def note_mention(self, outcome: str, seconds: float) -> None:
        self.mentions.labels(outcome).inc()
        if outcome == "answered":
            self._seconds.observe(seconds)

    @contextmanager
    def served(self, port: int, conversation: Conversation) -> Iterator[None]:
        try:
            server, _ = start_http_server(port, LOOPBACK, self._registry)
        except OSError as error:
            raise BeamchatError(f"Cannot serve metrics on BEAMCHAT_METRICS_PORT {port}: {error.strerror}.") from error
        # Only now, since an opening that could not bind is tried again.
        ProcessCollector(registry=self._registry)
        self._registry.register(_State(conversation))
        with server:
            try:
                yield
            finally:
                server.shutdown()


class _State(Collector):
    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self._pool = conversation, conversation.pool

    def collect(self) -> Iterator[Metric]:
        workers = self._pool.workers
        yield GaugeMetricFamily("beamchat_waiting", "Requests that no worker has yet.", self._pool.waiting)
        yield GaugeMetricFamily("beamchat_workers_ready", "Workers that take requests.", sum(w.ready for w in workers))
        yield CounterMetricFamily("beamchat_worker_restarts", "Workers replaced.", sum(w.restarts for w in workers))
        yield CounterMetricFamily("beamchat_unstored", "Exchanges that were not logged.", self._conversation.unstored)
