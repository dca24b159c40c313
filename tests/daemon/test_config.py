from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamkws.cli import run
from streamkws.daemon.config import read_config
from streamkws.daemon.sources.microphone import MicrophoneSource
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.settings.spotting import SpotterSettings

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "config" / "streamkws.yaml"
MINIMAL = "keywords: [stop]\nsources:\n  - {name: desk, type: microphone}\n"
TWILIO = "  - {name: a, type: twilio, url: 'wss://kws.example.org'"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text):
        Path("c.yaml").write_bytes(text.encode())
        return read_config(Path("c.yaml"))

    return read


def test_the_defaults_are_loopback_and_one_false_alarm_in_five_hours(read):
    config = read(MINIMAL)
    assert config.sources[0].settings == SpotterSettings((Keyword("stop"),), fa_per_hour=0.2, verifier="auto")
    assert (config.addresses.publish, config.addresses.replay) == (
        "tcp://127.0.0.1:5556",
        "tcp://127.0.0.1:*",
    )
    assert config.addresses.control == (f"ipc://{config.addresses.state_dir}/control",)
    assert (config.addresses.metrics, config.clips_bytes) == (None, 0)


def test_paths_are_relative_to_the_configuration(read, tmp_path):
    addresses = read(MINIMAL + "state_dir: state\nevents: {control: 'ipc://state/ctl'}").addresses
    assert (addresses.state_dir, addresses.control) == (tmp_path / "state", (f"ipc://{tmp_path}/state/ctl",))


def test_the_example_works_also_as_windows_saves_it(read):
    config = read_config(EXAMPLE)
    assert config.sources[0].settings.keywords[0] == Keyword("hey computer")
    assert read("\ufeff" + EXAMPLE.read_text().replace("\n", "\r\n")).sources == config.sources


def test_a_tilde_is_the_home_folder(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    addresses = read(MINIMAL + "state_dir: ~/kws\nevents: {publish: 'ipc://~/events'}").addresses
    assert (addresses.state_dir, addresses.publish) == (home / "kws", f"ipc://{home}/events")


@pytest.mark.parametrize("addition", ["metrics: off", "clips: false", "events:\n  # publish: ipc://events"])
def test_what_is_turned_off_or_commented_out_is_as_if_left_out(read, addition):
    assert read(MINIMAL + addition) == read(MINIMAL)


def test_localhost_is_not_another_machine(read):
    control = read(MINIMAL + "events: {control: 'tcp://localhost:5557'}").addresses.control
    assert control == ("tcp://localhost:5557",)


def test_a_source_can_have_its_own_keywords_and_budget(read):
    desk, door = read(
        MINIMAL + "  - {name: door, type: microphone, device: USB, keywords: [no, 911], fa_per_hour: 2}\n"
        "fa_per_hour: 0.5\nverifier: off\n"
    ).sources
    assert desk.settings == SpotterSettings((Keyword("stop"),), 0.5, "off")
    assert door.settings == SpotterSettings((Keyword("no"), Keyword("911")), 2.0, "off")
    assert door.source == MicrophoneSource("door", "USB")


@pytest.mark.parametrize(
    ("text", "mode"), [("on", "on"), ("'off'", "off"), ("false", "off"), ("Auto", "auto")]
)
def test_the_verifier_is_set_with_or_without_quotes(read, text, mode):
    assert read(f"{MINIMAL}verifier: {text}").sources[0].settings.verifier == mode


def test_a_model_is_found_beside_the_configuration(tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text(MINIMAL + "model: models/mine")
    assert read_config(path).sources[0].settings.model == tmp_path / "models" / "mine"


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("fa_per_huor: 1", 'unknown key "fa_per_huor"; did you mean "fa_per_hour"?'),
        ("threshold: 1", 'unknown key "threshold"; the keys here are keywords, fa_per_hour,'),
        ("keywords: [go]", '"keywords" is given twice'),
        ("fa_per_hour: 0,2", '"fa_per_hour" must be a number above 0, not "0,2"'),
        ("fa_per_hour: -1", '"fa_per_hour" must be a number above 0'),
        ("fa_per_hour: nan", '"fa_per_hour" must be a number above 0'),
        ("fa_per_hour:", '"fa_per_hour" is empty'),
        ("verifier: maybe", '"verifier" must be auto, on or off, not "maybe"'),
        ("events: tcp://127.0.0.1:1", '"events" must hold "key: value" pairs'),
        ("events: {publish: 5556}", '"publish" must be like tcp://127.0.0.1:5556'),
        ("events: {publish: 'tcp://127.0.0.1:70000'}", '"publish" must be like'),
        ("  - {name: desk, type: microphone}", 'two sources are named "desk"'),
        ("  - {name: a, type: radio}", '"type" must be one of microphone, rtp,'),
        ("events: {control: 'tcp://0.0.0.0:5557'}", 'control from other machines needs "secret_key"'),
        ("events: {control: 'ipc://@abstract'}", '"control" must be like'),
        ("events: {secret_key: k}", '"secret_key" needs "allowed_keys"'),
        ("events: {secret_key: k, allowed_keys: k}", "k: No such file"),
        ("events: {secret_key: c.yaml, allowed_keys: k}", "c.yaml is not a key file"),
        ("  - {name: a, type: microphone, dtmf: true}", 'unknown key "dtmf"'),
        ("  - {name: a, type: rtp, dtmf: maybe}", '"dtmf" must be one of true, false'),
        ("metrics: everywhere", '"metrics" must be a port'),
        ("clips: {}", '"clips" needs "max_mb"'),
        ("max_streams: 0", '"max_streams" must be a whole number from 1'),
        ("  - {name: a}", 'an entry of "sources" needs "type"'),
        ("  - {name: a, type: microphone, keywords: []}", '"keywords" must be a list of one or more'),
        ("state_dir: null", '"state_dir" is null; remove the key'),
        ("state_dir: $HOME/kws", '"state_dir" begins with "$", but variables are not expanded'),
        ("model: !secret folder", '"model" begins with "!secret", a YAML tag'),
        ("  - {name: a, type: microphone, profile: off}", '"profile" takes a name, not "off"'),
    ],
)
def test_a_mistake_is_refused_with_its_line(read, addition, message):
    with pytest.raises(InputError) as refusal:
        read(MINIMAL + addition)
    assert str(refusal.value).startswith(f"c.yaml:4: {message}")


@pytest.mark.parametrize(
    ("addition", "remedy"),
    [
        ("\tverifier: on", "write spaces in place of tabs"),
        ("fa_per_hour:1\n\nverifier: on", 'write "key: value" or "- entry", each with its space'),
        ("   - {name: a, type: rtp}", "indent this line"),
        ("metrics: [::1]:9464", "put straight quotes around"),
        ("model: 'mine\nverifier: on", "close the quote"),
    ],
)
def test_broken_yaml_is_refused_with_its_line_and_the_remedy(read, addition, remedy):
    with pytest.raises(InputError, match=rf"^c\.yaml:4: not valid YAML: .*; {remedy}"):
        read(MINIMAL + addition)


def test_a_source_without_keywords_is_refused(read):
    with pytest.raises(InputError, match=r'c\.yaml:2: source "desk" has no keywords'):
        read("sources:\n  - {name: desk, type: microphone}")


def test_check_config_adds_up_the_false_alarms_of_a_day(read, capsys):
    read(
        MINIMAL + "  - {name: pbx, type: audiosocket, max_streams: 10, fa_per_hour: 0.5, "
        "keywords: [manager, {phrase: cancel, fa_per_hour: 1}]}"
    )
    assert run(["check-config", "c.yaml"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "desk: 1 keyword(s), 4.8 false alarms a day per stream",
        "pbx: 2 keyword(s), 36 false alarms a day per stream",
        "c.yaml is valid. With speech all day on one stream per source, it allows 40.8 false alarms a day.",
        "With as many streams as it admits, it allows 365.",
    ]


def test_check_config_refuses_a_keyword_that_cannot_be_said(read, capsys):
    read(MINIMAL + "  - {name: door, type: microphone, keywords: ['...']}")
    assert run(["check-config", "--config", "c.yaml"]) == 1
    assert 'error: c.yaml:4: "..."' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        (f"{TWILIO}, auth_token_file: absent}}", 'cannot read the file named by "auth_token_file"'),
        (f"{TWILIO}, auth_token_env: TOKEN, tls_certificate: c.yaml, tls_key: c.yaml}}", "readable PEM"),
        ("  - {name: a, type: file, path: c.yaml}", "as audio"),
        ("  - {name: a, type: pipe, path: c.yaml}", "not a named pipe"),
        ("state_dir: c.yaml", 'a file is in the way; change "state_dir"'),
        (f"state_dir: {'x' * 120}", 'bytes; change "state_dir"'),
        ("events: {publish: 'ipc://c.yaml'}", 'a file is in the way; change "publish"'),
    ],
    ids=["token", "certificate", "recording", "pipe", "state", "long path", "socket"],
)
def test_check_config_refuses_a_file_that_serve_could_not_use(
    read, short_path, capsys, monkeypatch, addition, cause
):
    monkeypatch.chdir(short_path)
    monkeypatch.setenv("TOKEN", "12345")
    read(MINIMAL + addition)
    assert run(["check-config", "c.yaml"]) == 1
    message = capsys.readouterr().err
    assert "error: c.yaml:4: " in message and cause in message


def test_check_config_makes_no_pipe_and_no_state_folder(read, tmp_path, short_path):
    read(f"{MINIMAL}  - {{name: a, type: pipe, path: audio}}\nstate_dir: {short_path}/state")
    assert run(["check-config", "c.yaml"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["c.yaml"]
    assert not list(short_path.iterdir())


@given(
    at=st.integers(0, len(MINIMAL)),
    n_cut=st.integers(0, 9),
    slip=st.text("[]{}:,-&*!|>?%'\"\\\n\t a", max_size=4),
)
def test_a_slip_of_the_hand_never_gives_a_traceback(tmp_path_factory, at, n_cut, slip):
    path = tmp_path_factory.getbasetemp() / "slip.yaml"
    path.write_text(MINIMAL[:at] + slip + MINIMAL[at + n_cut :])
    try:
        assert read_config(path).sources[0].settings.keywords
    except InputError as error:
        assert str(error).startswith(f"{path}:")


@pytest.mark.parametrize(("kind", "taken"), [("pipe", "standard input"), ("rtp", "UDP 127.0.0.1:40000")])
def test_two_sources_cannot_share_a_port_or_a_pipe(tmp_path, kind, taken):
    path = tmp_path / "c.yaml"
    path.write_text(
        f"keywords: [hello]\nsources:\n- {{name: a, type: {kind}}}\n- {{name: b, type: {kind}}}\n"
    )
    with pytest.raises(InputError, match=f'c.yaml:4: source "a" already has {taken}'):
        read_config(path)
