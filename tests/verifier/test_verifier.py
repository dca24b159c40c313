import contextlib
import filecmp
import http.server
import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import soxr
from rigs import demo
from rigs.processes import STREAMKWS, free_port
from rigs.speech import hear

from streamkws import InputError, Spotter
from streamkws.cli import doctor
from streamkws.model.folder import shipped_folder
from streamkws.settings.spotting import SpotterSettings
from streamkws.verifier import cache as weights
from streamkws.verifier import fetch

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spotter(whisper):
    return Spotter([*demo.SPANS, "committee", "then", "tin"], verifier="on", candidates=True)


@pytest.fixture(scope="module")
def good(whisper):
    """The conversion in the usual cache."""
    return weights.encoder_path(shipped_folder("en"), insist=True)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, for streamkws and for the hub's client."""
    monkeypatch.setattr(weights, "_cache", lambda: tmp_path / "cache")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    for name in (weights.FOLDER_VARIABLE, "HF_HUB_CACHE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache"


@pytest.fixture
def refusing_hub(cache, monkeypatch):
    """Gives the list of the requests that it got."""
    requests = []

    class Refusal(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(403)

        do_GET = do_HEAD

    with serving(Refusal, monkeypatch):
        yield requests


@contextlib.contextmanager
def serving(hub, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.shutdown()


@pytest.mark.parametrize("rate", [8000, 16000])
def test_the_verifier_accepts_what_was_said_and_no_more(spotter, demo_samples, rate):
    found = hear(spotter, soxr.resample(demo_samples, 16000, rate), sample_rate=rate)
    assert spotter.verifying
    demo.assert_heard([asdict(each) for each in found if each.accepted])


@pytest.mark.parametrize("block", [37, 1280, 16001])
def test_block_size_does_not_change_verified_events(spotter, demo_samples, block):
    found, whole = hear(spotter, demo_samples, block), hear(spotter, demo_samples)
    assert [(each.keyword, each.phones, each.confidence) for each in found] == [
        (each.keyword, each.phones, each.confidence) for each in whole
    ]


def test_off_never_touches_the_network(refusing_hub):
    assert not Spotter(["hello"], verifier="off").verifying
    assert refusing_hub == []


def test_the_verifier_keeps_no_record_for_its_runtimes_maker(whisper, tmp_path):
    """ONNX Runtime's telemetry would leave a device's identity and a queue of events in the cache."""
    (ours := tmp_path / "streamkws").mkdir()
    encoder = weights.encoder_path(shipped_folder("en"), insist=True)
    (ours / encoder.name).symlink_to(encoder)
    env = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "all_proxy": f"127.0.0.1:{free_port()}"}
    command = [*STREAMKWS, "spot", *demo.OPTIONS, "--demo", "--verifier", "on"]
    subprocess.run(command, env=env, check=True, capture_output=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_auto_runs_alone_says_so_and_leaves_the_hub_alone_for_a_day(
    refusing_hub, cache, demo_samples, caplog
):
    alone = Spotter(demo.SPANS)
    assert not alone.verifying
    assert "running without the verifier" in caplog.text
    assert hear(alone, demo_samples) == hear(Spotter(demo.SPANS, verifier="off"), demo_samples)
    (failure,) = cache.iterdir()

    asked = len(refusing_hub)
    Spotter(["hello"])
    assert len(refusing_hub) == asked > 0
    os.utime(failure, (0, time.time() - weights.RETRY_AFTER_S - 1))
    Spotter(["hello"])
    assert len(refusing_hub) > asked


def test_on_refuses_to_start_without_the_weights(refusing_hub):
    with pytest.raises(InputError, match=r"^no verifier: cannot download openai/whisper-base[^\n]*$"):
        Spotter(["hello"], verifier="on")


def test_a_folder_serves_in_place_of_the_hub(whisper, refusing_hub, cache, monkeypatch):
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(whisper))
    assert Spotter(["hello"]).verifying
    assert [path.suffix for path in cache.iterdir()] == [".onnx"]
    assert refusing_hub == []


@pytest.mark.parametrize(("keep", "message"), [(None, "not the weights of"), (50, "cannot read the weights")])
def test_wrong_or_cut_weights_leave_nothing_behind(cache, tmp_path, monkeypatch, keep, message):
    other = safetensors.numpy.save({"model.encoder.conv1.bias": np.ones(512, np.float32)})
    (tmp_path / "model.safetensors").write_bytes(other[:keep])
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match=message):
        weights.prepare(None)
    assert list(cache.iterdir()) == []


def test_a_damaged_conversion_is_never_used_and_is_made_again(
    good, whisper, refusing_hub, cache, monkeypatch
):
    cache.mkdir()
    with (conversion := Path(shutil.copy(good, cache))).open("r+b") as file:
        file.seek(good.stat().st_size // 2)
        file.write(bytes(4096))
    with pytest.raises(InputError, match="no verifier: cannot download"):
        Spotter(["hello"], verifier="on")
    assert not Spotter(["hello"]).verifying
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(whisper))
    assert Spotter(["hello"]).verifying
    assert filecmp.cmp(conversion, good, shallow=False)


@pytest.mark.parametrize("keep", [0, 10, 1 << 20, -1])
def test_the_doctor_names_a_conversion_that_was_cut_and_downloads_nothing(good, refusing_hub, cache, keep):
    cache.mkdir()
    (cache / good.name).write_bytes(good.read_bytes()[:keep])
    *_, finding = doctor._of_model(SpotterSettings())
    assert finding.text.startswith("damaged, ") and finding.text.endswith("streamkws fetch-verifier")
    assert refusing_hub == []


def test_a_damaged_download_is_fetched_again_at_the_pinned_revision(whisper, cache, tmp_path, monkeypatch):
    original, requests = whisper / fetch.FILE_NAME, []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.path))
            self.send_response(200)
            self.send_header("X-Repo-Commit", fetch.REVISION)
            self.send_header("ETag", '"blob"')
            self.send_header("Content-Length", str(original.stat().st_size))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            with original.open("rb") as file:
                self.connection.sendfile(file)

    repository = tmp_path / "hub" / "hub" / "models--openai--whisper-base"
    (repository / "blobs").mkdir(parents=True)
    with original.open("rb") as file:
        (repository / "blobs" / "blob").write_bytes(file.read(1 << 20))
    (snapshot := repository / "snapshots" / fetch.REVISION).mkdir(parents=True)
    (snapshot / fetch.FILE_NAME).symlink_to("../../blobs/blob")
    with serving(Hub, monkeypatch):
        assert Spotter(["hello"], verifier="on").verifying
    assert requests.count(("GET", f"/openai/whisper-base/resolve/{fetch.REVISION}/{fetch.FILE_NAME}")) == 1
    shutil.rmtree(repository)  # it is large


def test_a_worker_that_is_still_verifying_does_not_spoil_the_exit(whisper):
    program = """
import sys, threading
import numpy as np
from streamkws import Spotter, cli

def keep_verifying(encoder, has_begun):
    while True:
        encoder.encode(np.zeros((4, 80), np.float32))
        has_begun.set()

def run(argv):
    encoder = Spotter(["hello"], verifier="on").pipeline.deciding.network.encoder
    has_begun = threading.Event()
    threading.Thread(target=keep_verifying, args=(encoder, has_begun), daemon=True).start()
    has_begun.wait()
    return 0

cli.run = run
sys.exit(cli.main())
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
