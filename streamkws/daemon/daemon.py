"""Joins the sources and the decoding threads to the sockets and to systemd."""

import contextlib
import gc
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from streamkws.client.schema import HEARTBEAT
from streamkws.daemon.config import Config, check_paths
from streamkws.daemon.control.commands import DaemonCommands
from streamkws.daemon.control.feedback import FeedbackIndex
from streamkws.daemon.control.mutes import Mutes
from streamkws.daemon.control.profile_commands import ProfileCommands
from streamkws.daemon.control.reconfiguration import ConfigManager
from streamkws.daemon.control.requests import RequestHandler, Responder, outcome
from streamkws.daemon.control.status import Status, in_brief, status_of
from streamkws.daemon.events.clips import ClipStore
from streamkws.daemon.events.event import Event
from streamkws.daemon.events.publisher import Publisher, RunHistory
from streamkws.daemon.resources import Resources
from streamkws.daemon.streams.capacity import default_threads
from streamkws.daemon.streams.profile_store import ProfileStore
from streamkws.daemon.streams.supervisor import Supervisor
from streamkws.daemon.systemd import keep_watchdog_fed, notify
from streamkws.daemon.threads import MainLoop, Worker
from streamkws.errors import InputError
from streamkws.settings.locations import ipc_path

log = logging.getLogger(__name__)


class Daemon:
    """One run of the daemon. It takes its folder and sockets first, so a second one loads no model."""

    def __init__(self, config: Config, resources: Resources) -> None:
        self._resources, self._began_s = resources, time.monotonic()
        addresses = config.addresses
        check_paths(config)
        resources.folder(addresses.state_dir)
        self.loop = resources.enter_context(contextlib.closing(MainLoop()))
        self._worker = resources.enter_context(contextlib.closing(Worker("commands", self.loop.mailbox)))
        self._publisher = Publisher(
            resources, addresses.publish, config.history, RunHistory(addresses.state_dir)
        )
        self._clips = ClipStore(addresses.state_dir / "clips")
        self.supervisor = Supervisor(config.threads or default_threads(), self.loop, self._publish)
        resources.callback(self.supervisor.pool.stop, 0, 0)
        self._index, mailbox = FeedbackIndex(), self.loop.mailbox
        self._store = ProfileStore(addresses.state_dir, self.supervisor, self._enrolled)
        self._manager = ConfigManager(config, self.supervisor, self._store)
        self._mutes = Mutes(addresses.state_dir, mailbox)
        resources.callback(self._mutes.worker.close)
        self.supervisor.before_capture = self._mutes.follow
        self._commands = DaemonCommands(self._manager, self.supervisor, self._mutes, self._status)
        of_profiles = ProfileCommands(self._manager, self.supervisor, self._index, self._publisher.run)
        self._commands.table |= of_profiles.table
        self._heartbeat = self.loop.every(config.heartbeat_s, self._beat)
        self.loop.watch(self._publisher.socket, self._greet)
        self._open_sockets()
        resources.relay.start(mailbox)

    def run(self, on_ready: Callable[[], None]) -> None:
        """Serves until `loop.stop` is called, and returns once pending detections are published."""
        with contextlib.closing(self._store), contextlib.closing(self.supervisor):
            self._manager.start()
            self._publisher.begin()
            self._manager.on_change = self._reconfigured
            gc.freeze()  # each full collection would stop every thread to walk numba's objects
            keep_watchdog_fed(self.loop, self.supervisor.turned_s)
            on_ready()
            log.info("publishing on %s", self._manager.config.addresses.publish)
            notify("READY=1")
            self.loop.run()
            notify("STOPPING=1")
        self._publisher.end()

    def reload(self) -> None:
        """Begins a reload and returns at once, so a signal handler may call it."""
        self.loop.mailbox.post(lambda: self._worker.submit(lambda: outcome(self._commands.reload)))

    def _enrolled(self) -> None:
        def refresh() -> None:
            try:
                self._manager.refresh()
            except InputError as error:
                log.error("cannot use the pronunciation that was enrolled: %s", error)

        self._worker.submit(refresh)

    def _open_sockets(self) -> None:
        resources, addresses = self._resources, self._manager.config.addresses
        socket = self._responder({"replay": RequestHandler(self._publisher.replay)}).socket
        self._publisher.replay_endpoint = resources.bind(socket, addresses.replay, "replay")
        plain = guarded = self._responder(self._commands.table)
        if addresses.secret_key:
            from streamkws.daemon.control.authentication import CurveAuthenticator  # it imports asyncio

            guarded = self._responder(self._commands.table)
            authenticator = CurveAuthenticator(resources, lambda: self._manager.config.addresses.allowed_keys)
            authenticator.guard(guarded, addresses.secret_key)
        for endpoint in addresses.all_control:
            responder = plain if ipc_path(endpoint) else guarded
            resources.bind(responder.socket, endpoint, "control", owner_only=True)
            if not ipc_path(endpoint) and not addresses.secret_key:
                log.warning("every user of this machine can control the daemon at %s", endpoint)
        if addresses.metrics:
            from streamkws.daemon.control.metrics import MetricsServer  # most daemons can spare its memory

            metrics = MetricsServer(addresses.metrics, lambda: self.loop.mailbox.ask(self._status))
            resources.callback(metrics.close)

    def _responder(self, commands: Mapping[str, RequestHandler]) -> Responder:
        return Responder(self._resources, self.loop, self._worker, commands)

    def _publish(self, event: Event) -> None:
        if event.clip:
            path = self._clips.save(event.clip, event.time, self._manager.config.clips_bytes)
            if path:
                event = replace(event, body={"clip": str(path), "clip_start": round(event.clip.start_s, 4)})
        self._publisher.publish(event)
        self._index.note(self._publisher.history.last_seq, event)

    def _status(self) -> Status:
        status = status_of(self.supervisor)
        for name, source in status["sources"].items():
            source["mutes"] = self._mutes.names(name)
        uptime_s = round(time.monotonic() - self._began_s, 1)
        return {"uptime": uptime_s, **status, "profiles": self._store.status()}

    def _beat(self) -> None:
        self._publish(
            Event(HEARTBEAT, body={"interval": self._heartbeat.interval_s, **in_brief(self._status())})
        )

    def _greet(self) -> None:
        if self._publisher.take_subscription():
            self._heartbeat.hasten()

    def _reconfigured(self) -> None:
        config = self._manager.config
        self._heartbeat.interval_s, self._publisher.history.most = config.heartbeat_s, config.history
        self._publish(Event("reconfigured"))
        self._heartbeat.hasten()  # subscribers learn from it how long to wait for the next
