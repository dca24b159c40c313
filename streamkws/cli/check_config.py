"""`streamkws check-config` validates a configuration. It binds nothing, so it can run beside a daemon."""

from argparse import Namespace
from dataclasses import replace

from streamkws.cli.console import write_line
from streamkws.daemon.config import Config, check_paths, read_config


def run(args: Namespace) -> int:
    config = read_config(args.file or args.config)
    check_paths(config)
    config.check_files()
    for settings in dict.fromkeys(each.settings for each in config.sources):
        # With "auto" the verifier cannot make a configuration invalid, so it is not worth a download.
        replace(settings, verifier="on" if settings.verifier == "on" else "off").build()
    a_day = {
        each.name: 24 * sum(map(each.settings.budget, each.settings.keywords)) for each in config.sources
    }
    for each in config.sources:
        n_keywords = len(each.settings.keywords)
        write_line(
            f"{each.name}: {n_keywords} keyword(s), {a_day[each.name]:g} false alarms a day per stream"
        )
    write_line(
        f"{config.path} is valid. With speech all day on one stream per source, "
        f"it allows {sum(a_day.values()):g} false alarms a day."
    )
    if any(each.takes_calls for each in config.sources):
        write_line(f"With as many streams as it admits, it allows {_at_most(config, a_day):,.0f}.")
    return 0


def _at_most(config: Config, a_day: dict[str, float]) -> float:
    total, room = 0.0, config.limits.max_streams
    for each in sorted(config.sources, key=lambda each: -a_day[each.name]):
        n_streams = min(room, each.max_streams if each.takes_calls else 1)
        total, room = total + n_streams * a_day[each.name], room - n_streams
    return total
