"""Sums up how the daemon is doing, for the status command, the heartbeat and the metrics."""

import time
from typing import Any

from streamkws.daemon.streams.audio_check import decibels
from streamkws.daemon.streams.supervisor import RunningSource, Supervisor

STALLED_S = 5.0

Status = dict[str, Any]

_IN_A_HEARTBEAT = ("state", "streams", "lag", "muted")


def status_of(supervisor: Supervisor) -> Status:
    pool = supervisor.pool
    of_sources = sum(running.config.max_streams for running in supervisor.sources.values())
    is_decoding = time.monotonic() - pool.turned_s() < STALLED_S
    capacity = min(pool.room(), pool.limits.max_streams, of_sources)
    has_room = is_decoding and pool.n_streams < capacity
    sources = {name: _of_source(running, has_room) for name, running in supervisor.sources.items()}
    return {
        "decoding": is_decoding,
        "ready": has_room and all(each["ready"] for each in sources.values()),
        "streams": pool.n_streams,
        "capacity": capacity,
        "load": round(pool.load(), 4),
        "threads": pool.n_threads,
        "sources": sources,
    }


def in_brief(status: Status) -> Status:
    sources = {name: {key: each[key] for key in _IN_A_HEARTBEAT} for name, each in status["sources"].items()}
    return {**status, "sources": sources}


def _is_ready(running: RunningSource) -> bool:
    """Tells whether a source is fit for calls. An unplugged microphone must not send them elsewhere."""
    sink = running.sink
    if not running.config.takes_calls:
        return not sink.is_hung
    return sink.state == "listening" and not sink.is_full and sink.n_open < sink.config.max_streams


def _of_source(running: RunningSource, has_room: bool) -> Status:
    sink = running.sink
    readers = sink.readers
    return {
        "type": running.config.type,
        "state": sink.state,
        "cause": sink.cause,
        "ready": has_room and _is_ready(running),
        "keywords": len(sink.setup.spotter.keywords),
        "verifier": sink.setup.spotter.verifying,
        "adapt": running.config.adapt,
        "profile": running.config.profile,
        "streams": len(readers),
        "streams_total": sink.counts("streams").total(),
        "lag": round(
            max((each.writer.backlog() / each.writer.sample_rate for each in readers), default=0.0), 3
        ),
        "level_db": decibels(sum(reader.power for reader in readers) / max(1, len(readers))),
        "muted": round(sink.muted_s(), 3),
        "audio": sink.amounts(),
        **{what: dict(sink.counts(what)) for what in ("detections", "refused", "rejected")},
    }
