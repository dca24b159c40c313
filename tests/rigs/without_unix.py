"""Runs the command with only those parts of the standard library that Windows has too.

They are hidden from streamkws alone: its dependencies choose theirs by `sys.platform`.
"""

import builtins
import re
import sys
import types

UNIX_MODULES = ("fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty")
UNIX_NAMES = {
    "os": r"fork.*|get(e?[ug]id|loadavg|pgid)|(set|kill)(sid|pg)|sched_.*|mkfifo|environb|openpty|pipe2|pread"
    r"|f?chown|fchmod|fdatasync|nice|sysconf|uname|wait[34]|[gs]et_blocking|O_(NO.*|DIRECTORY|CLOEXEC)",
    "select": r"e?poll|E?POLL.*",
    "signal": r"SIG(?!(ABRT|FPE|ILL|INT|SEGV|TERM|_DFL|_IGN)$).*|alarm|pause|[gs]etitimer|pthread_.*|sigwait",
    "socket": r"AF_UNIX|MSG_DONTWAIT|SO_REUSEPORT|SOCK_(CLOEXEC|NONBLOCK)",
    "time": r"clock_.*|CLOCK_.*|tzset",
}
real_import = builtins.__import__


def restricted_import(name, globals=None, locals=None, fromlist=(), level=0):
    is_ours = (globals or {}).get("__name__", "").startswith("streamkws")
    if is_ours and name in UNIX_MODULES:
        raise ModuleNotFoundError(name)
    module = real_import(name, globals, locals, fromlist, level)
    if not is_ours or name not in UNIX_NAMES:
        return module
    portable = {key: value for key, value in vars(module).items() if not re.fullmatch(UNIX_NAMES[name], key)}
    return types.SimpleNamespace(**portable | ({"name": "nt"} if name == "os" else {}))


if __name__ == "__main__":
    builtins.__import__ = restricted_import
    from streamkws.cli import main

    sys.exit(main())
