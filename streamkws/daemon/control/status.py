"""How the pipeline is doing, as the status, the heartbeat and the metrics tell it."""

import time
from typing import Any

from streamkws.daemon.streams.audio_check import decibels
from streamkws.daemon.streams.supervisor import Pipeline, Running

STALLED_S = 5.0

Status = dict[str, Any]

_IN_A_HEARTBEAT = ("state", "streams", "lag", "muted")


def status_of(pipeline: Pipeline) -> Status:
    pool = pipeline.pool
    of_sources = sum(running.config.max_streams for running in pipeline.sources.values())
    is_decoding = time.monotonic() - pool.turned_s() < STALLED_S
    capacity = min(pool.room(), pool.limits.max_streams, of_sources)
    has_room = is_decoding and pool.n_lines < capacity
    sources = {name: _of_source(running, has_room) for name, running in pipeline.sources.items()}
    return {
        "decoding": is_decoding,
        "ready": has_room and all(each["ready"] for each in sources.values()),
        "streams": pool.n_lines,
        "capacity": capacity,
        "load": round(pool.load(), 4),
        "threads": pool.n_threads,
        "sources": sources,
    }


def in_brief(status: Status) -> Status:
    sources = {name: {key: each[key] for key in _IN_A_HEARTBEAT} for name, each in status["sources"].items()}
    return {**status, "sources": sources}


def _is_ready(running: Running) -> bool:
    """Whether the source would take a call. An unplugged microphone is no reason to send calls elsewhere."""
    intake = running.intake
    if not running.config.takes_calls:
        return not intake.is_hung
    return intake.state == "listening" and not intake.is_full and intake.n_open < intake.max_streams


def _of_source(running: Running, has_room: bool) -> Status:
    intake = running.intake
    lines = intake.lines
    return {
        "type": running.config.type,
        "state": intake.state,
        "cause": intake.cause,
        "ready": has_room and _is_ready(running),
        "keywords": len(intake.hearing.spotter.keywords),
        "verifier": intake.hearing.spotter.verifying,
        "adapt": running.config.adapt,
        "profile": running.config.profile,
        "streams": len(lines),
        "streams_total": intake.counts("streams").total(),
        "lag": round(max((line.backlog() / line.sample_rate for line in lines), default=0.0), 3),
        "level_db": decibels(sum(line.power for line in lines) / max(1, len(lines))),
        "muted": round(intake.muted_s(), 3),
        "audio": intake.amounts(),
        **{what: dict(intake.counts(what)) for what in ("detections", "refused", "rejected")},
    }
