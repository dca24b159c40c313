"""The examples that no test can run, and why. Every other example is run."""

import re

COMMANDS = {
    r"python3 -m venv |(\S+/)?pip install ": "installs packages",
    r"\.venv/bin/pytest\b": "runs these tests",
    r"(mkdir|ln|install|systemctl|loginctl|sudo systemd-run) ": "installs or needs a service",
    r"python benchmarks/|PYTHONPATH=tests python -m rigs\.": "a benchmark needs test sets, and long",
    r"python -m streamkws\.training\.": "rebuilds a shipped file from downloads",
}
KINDS = {"ini": "needs Asterisk", "xml": "needs Twilio"}


def cannot_run(example):
    if example.kind == "sh":
        return any(re.match(pattern, example.text) for pattern in COMMANDS)
    return example.kind in KINDS
