"""`streamkws ctl` sends a command to a running daemon, and prints the answer."""

import json
import logging
from argparse import Namespace
from collections.abc import Callable, Iterator

from streamkws.cli.console import write_line
from streamkws.client import Controller
from streamkws.client.sockets import Json
from streamkws.settings.locations import control_in, default_state_dir, find_control, is_within_reach

log = logging.getLogger(__name__)

RELOAD_TIMEOUT_S = 900.0  # it may download the verifier, as a start may
_NOT_ARGUMENTS = ("command", "action", "config", "endpoint", "key", "server_key", "json")


def run(args: Namespace) -> int:
    given = vars(args)
    if "verdict" in given:
        given["right"] = given.pop("verdict") == "right"
    patience = {"timeout_s": RELOAD_TIMEOUT_S} if args.action == "reload" else {}
    daemon = Controller(_endpoint(args), key=given.get("key"), server_key=given.get("server_key"), **patience)
    answer = daemon.ask(args.action, **{name: given[name] for name in given if name not in _NOT_ARGUMENTS})
    if "json" in args:
        write_line(json.dumps(answer))
    elif args.action in _VIEWS:
        for line in _VIEWS[args.action](answer):
            write_line(line)
    if args.action in ("add", "remove"):
        log.info("this lasts until the next reload or restart; to keep it, change the configuration too")
    return 0


def _endpoint(args: Namespace) -> str | None:
    if "endpoint" in args or "config" not in args:
        return vars(args).get("endpoint")
    from streamkws.daemon.config import read_control  # slow to import

    own, configured = read_control(args.config)
    # The system unit's default folder is not this user's, so the default socket has to be looked for.
    found = find_control() if own == control_in(default_state_dir()) else own
    if configured == (own,) or ("key" not in args and is_within_reach(found)):
        return found
    return min(configured)  # ipc sorts before tcp, and needs no key


def _status(status: Json) -> Iterator[str]:
    yield (
        f"{'decoding' if status['decoding'] else 'STALLED'}, up {status['uptime']:.0f} s: "
        f"{status['streams']} stream(s) of about {status['capacity']}, load {status['load']:.0%}"
        f"{'' if status['ready'] else ', not ready for another'}"
    )
    for name, source in status["sources"].items():
        cause = f" ({source['cause']})" if source["cause"] else ""
        muted = f", muted for {source['muted']:.0f} s" if source["muted"] else ""
        names = f" ({', '.join(source['mutes'])})" if source["mutes"] else ""
        yield f"{name} ({source['type']}): {source['state']}{cause}{muted}{names}"
        yield (
            f"  {source['keywords']} keyword(s), verifier {'on' if source['verifier'] else 'off'}, "
            f"{source['streams']} stream(s), lag {source['lag']:.2f} s, level {source['level_db']:.0f} dBFS"
        )
        if profile := source["profile"]:
            kept = status["profiles"].get(profile, {})
            yield f'  adapting, with the profile "{profile}"'
            yield from _set_aside(kept)
            if kept.get("error"):
                yield f"  {kept['error']}"
        elif source["adapt"]:
            yield "  adapting, for as long as each stream lasts"
        yield "  audio: " + ", ".join(f"{seconds:.1f} s {fate}" for fate, seconds in source["audio"].items())
        for what in ("detections", "refused", "rejected"):
            if source[what]:
                yield f"  {what}: " + ", ".join(f"{label} {n}" for label, n in source[what].items())


def _list(answer: Json) -> Iterator[str]:
    for keyword in answer["keywords"]:
        ways = "".join(f', as "{way}"' for way in (*keyword["sounds_like"], *keyword["phones"]))
        budget = f"{keyword['fa_per_hour']:g} false alarms an hour"
        yield f"{keyword['source']}: {keyword['phrase']}{ways} ({budget})"


def _lost(answer: Json) -> Iterator[str]:
    return (f"{each['source']}: {each['text']}" for each in answer["lost"])


def _muted(answer: Json) -> Iterator[str]:
    for name, seconds in answer["muted"].items():
        yield f"{name}: muted for {seconds:g} s" if seconds else f"{name}: not muted"


def _check(answer: Json) -> Iterator[str]:
    for name, found in answer["sources"].items():
        yield f"{name}: {found['sample_rate']} Hz, arriving at about {found['real_rate']} Hz"
        if "level_db" in found:
            yield (
                f"  level {found['level_db']:.0f} dBFS, {found['clipped']:.2%} clipped, "
                f"sound up to {found['bandwidth_hz']} Hz"
            )
        yield from (f"  {problem}" for problem in found["problems"] or ["no problem found"])


def _profiles(answer: Json) -> Iterator[str]:
    if not answer["profiles"]:
        yield "no profile is named, and no adapting stream is open"
    for each in answer["profiles"]:
        frozen = ", frozen" if each["frozen"] else ""
        yield f"{_label(each)}: {each['updates']} update(s) to roll back{frozen}"
        for phrase, known in each["keywords"].items():
            moved = "" if known["offset"] is None else ", adapted"
            yield (
                f"  {phrase}: {known['examples']} example(s), {known['lessons']} lesson(s), "
                f"{known['right']} right, {known['wrong']} wrong{moved}"
            )
            yield from (f"    phones: {way}" for way in known["phones"])
        yield from _set_aside(each)


def _changed(answer: Json) -> Iterator[str]:
    about = f' about "{answer["keyword"]}"' if "keyword" in answer else ""
    return (f"{_label(each)}: done{about}" for each in answer["changed"])


def _label(each: Json) -> str:
    which = f'profile "{each["profile"]}"' if each["profile"] else f"stream {each['stream']}"
    return f"{each['source']}, {which}"


def _set_aside(profile: Json) -> Iterator[str]:
    return (f"  set aside: {path}" for path in profile.get("set_aside", ()))


_VIEWS: dict[str, Callable[[Json], Iterator[str]]] = {
    "status": _status,
    "list": _list,
    "mute": _muted,
    "check": _check,
    "profiles": _profiles,
    **dict.fromkeys(("add", "remove", "reload"), _lost),
    **dict.fromkeys(("freeze", "thaw", "rollback", "reset", "feedback"), _changed),
}
