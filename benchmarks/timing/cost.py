"""What a process costs."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's peak memory begins at its parent's, so a small parent stands between.
_METER = """import os, sys, time
began_s = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print([used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, time.perf_counter() - began_s])
sys.exit(os.waitstatus_to_exitcode(status))"""


class Failed(Exception):
    """A case did not do its work, so its time would mean nothing."""


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float
    wall_s: float = 0  # only of a process that ends by itself
    audio_s: float = 0


def measured(*command, audio_s=0, expect="", **options):
    """The cost and the output of a command, which must succeed and print `expect`."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [sys.executable, "-S", "-c", _METER, *words], capture_output=True, text=True, **options
    )
    output, _, cost = done.stdout.rstrip().rpartition("\n")
    if done.returncode or expect not in output:
        raise Failed(
            f"{' '.join(words)} failed, or did not print {expect!r}:\n{output[-999:]}\n{done.stderr}"
        )
    return Cost(*json.loads(cost), audio_s), output


def cost_so_far(process):
    """Of one that is running. Its children, such as a microphone's recorder, are left out."""
    folder = Path(f"/proc/{process.pid}")
    cpu_ticks = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:13]))
    peak_kib = int((folder / "status").read_text().partition("VmHWM:")[2].split()[0])
    return Cost(cpu_ticks / 100, peak_kib * 1024 / 1e6)
