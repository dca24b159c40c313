"""The daemon: the pipeline, joined to its sockets and to systemd."""

import contextlib
import gc
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from streamkws.client.schema import HEARTBEAT
from streamkws.daemon.config import Config, check_paths
from streamkws.daemon.control.commands import Commands
from streamkws.daemon.control.feedback import Ledger
from streamkws.daemon.control.mutes import Mutes
from streamkws.daemon.control.profile_commands import ProfileCommands
from streamkws.daemon.control.reconfiguration import Setup
from streamkws.daemon.control.requests import Command, Responder, outcome
from streamkws.daemon.control.status import Status, in_brief, status_of
from streamkws.daemon.events.clips import ClipStore
from streamkws.daemon.events.event import Event
from streamkws.daemon.events.history import Runs
from streamkws.daemon.events.publisher import Publisher
from streamkws.daemon.resources import Claims
from streamkws.daemon.streams.adaptation import Keeper
from streamkws.daemon.streams.capacity import default_threads
from streamkws.daemon.streams.supervisor import Pipeline
from streamkws.daemon.systemd import keep_watchdog_fed, notify
from streamkws.daemon.threads import Loop, Worker
from streamkws.errors import InputError
from streamkws.settings.locations import ipc_path

log = logging.getLogger(__name__)


class Daemon:
    """It takes its folder and sockets first, so that a second daemon fails before it loads any model."""

    def __init__(self, config: Config, claims: Claims) -> None:
        self._claims, self._began_s = claims, time.monotonic()
        addresses = config.addresses
        check_paths(config)
        claims.folder(addresses.state_dir)
        self.loop = claims.enter_context(contextlib.closing(Loop()))
        self._worker = claims.enter_context(contextlib.closing(Worker("commands", self.loop.mailbox)))
        self._publisher = Publisher(claims, addresses.publish, config.history, Runs(addresses.state_dir))
        self._clips = ClipStore(addresses.state_dir / "clips")
        self.pipeline = Pipeline(config.threads or default_threads(), self.loop, self._publish)
        claims.callback(self.pipeline.pool.stop, 0, 0)
        self._ledger, mailbox = Ledger(), self.loop.mailbox
        self._keeper = Keeper(
            addresses.state_dir, mailbox, self.pipeline.learner.submit, self.pipeline.post, self._enrolled
        )
        self._setup = Setup(config, self.pipeline, mailbox, self._keeper)
        self._mutes = claims.enter_context(contextlib.closing(Mutes(addresses.state_dir, mailbox)))
        self.pipeline.before_capture = self._mutes.follow
        self._commands = Commands(self._setup, self.pipeline, self._mutes, self._status)
        of_profiles = ProfileCommands(self._setup, self.pipeline, mailbox, self._ledger, self._publisher.run)
        self._commands.table |= of_profiles.table
        self._heart = self.loop.every(config.heartbeat_s, self._beat)
        self.loop.watch(self._publisher.socket, self._greet)
        self._open_sockets()
        claims.relay.start(mailbox)

    def run(self, on_ready: Callable[[], None]) -> None:
        """Returns after `loop.stop`, once pending detections are published."""
        with contextlib.closing(self._keeper), contextlib.closing(self.pipeline):
            self._setup.start()
            self._publisher.begin()
            self._setup.on_change = self._reconfigured
            gc.freeze()  # each full collection would stop every thread to walk numba's objects
            keep_watchdog_fed(self.loop, self.pipeline.turned_s)
            on_ready()
            log.info("publishing on %s", self._setup.config.addresses.publish)
            notify("READY=1")
            self.loop.run()
            notify("STOPPING=1")
        self._publisher.end()

    def reload(self) -> None:
        """Returns at once. A signal handler may call it."""
        self.loop.mailbox.post(lambda: self._worker.submit(lambda: outcome(self._commands.reload)))

    def _enrolled(self) -> None:
        def refresh() -> None:
            try:
                self._setup.refresh()
            except InputError as error:
                log.error("cannot use the pronunciation that was enrolled: %s", error)

        self._worker.submit(refresh)

    def _open_sockets(self) -> None:
        claims, addresses = self._claims, self._setup.config.addresses
        socket = self._responder({"replay": Command(self._publisher.replay)}).socket
        self._publisher.replay_endpoint = claims.bind(socket, addresses.replay, "replay")
        plain = guarded = self._responder(self._commands.table)
        if addresses.secret_key:
            from streamkws.daemon.control.authentication import Gate  # it brings asyncio with it

            guarded = self._responder(self._commands.table)
            Gate(claims, lambda: self._setup.config.addresses.allowed_keys).guard(
                guarded, addresses.secret_key
            )
        for endpoint in addresses.all_control:
            claims.bind(
                (plain if ipc_path(endpoint) else guarded).socket, endpoint, "control", owner_only=True
            )
            if not ipc_path(endpoint) and not addresses.secret_key:
                log.warning("every user of this machine can control the daemon at %s", endpoint)
        if addresses.metrics:
            from streamkws.daemon.control.metrics import MetricsServer  # most daemons can spare its memory

            claims.callback(
                MetricsServer(addresses.metrics, lambda: self.loop.mailbox.ask(self._status)).close
            )

    def _responder(self, commands: Mapping[str, Command]) -> Responder:
        return Responder(self._claims, self.loop, self._worker, commands)

    def _publish(self, event: Event) -> None:
        if event.clip:
            path = self._clips.save(event.clip, event.time, self._setup.config.clips_bytes)
            if path:
                event = replace(event, body={"clip": str(path), "clip_start": round(event.clip.start_s, 4)})
        self._publisher.publish(event)
        self._ledger.note(self._publisher.history.last_seq, event)

    def _status(self) -> Status:
        status = status_of(self.pipeline)
        for name, source in status["sources"].items():
            source["mutes"] = self._mutes.names(name)
        uptime_s = round(time.monotonic() - self._began_s, 1)
        return {"uptime": uptime_s, **status, "profiles": self._keeper.status()}

    def _beat(self) -> None:
        self._publish(Event(HEARTBEAT, body={"interval": self._heart.interval_s, **in_brief(self._status())}))

    def _greet(self) -> None:
        if self._publisher.take_subscription():
            self._heart.hasten()

    def _reconfigured(self) -> None:
        config = self._setup.config
        self._heart.interval_s, self._publisher.history.most = config.heartbeat_s, config.history
        self._publish(Event("reconfigured"))
        self._heart.hasten()  # subscribers learn from it how long to wait for the next
