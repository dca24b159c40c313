import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from rigs import demo
from rigs.speech import hear, say

from streamkws import InputError, Spotter, cli
from streamkws.acoustic.features import log_mel_of_clip
from streamkws.acoustic.network import Network, NetworkStream, advance, logits_of, logits_of_clip
from streamkws.model.folder import HEAD_FILE, TUNING_FILE, Model, shipped_folder
from streamkws.model.storage import read_arrays
from streamkws.text.lexicon import Lexicon
from streamkws.training.confidence import discriminative
from streamkws.training.confidence import steps as confidence_steps
from streamkws.training.data.corpus import PackedClip
from streamkws.training.data.labels import Labels
from streamkws.verifier.cache import encoder_path
from streamkws.verifier.fetch import encoder_weights
from streamkws.verifier.verifier import Encoder, whisper_input

torch = pytest.importorskip("torch", reason="needs the train extra")

from streamkws.training.networks import batches, fit  # noqa: E402
from streamkws.training.networks.network import NetworkShape, TorchNetwork, transfer  # noqa: E402
from streamkws.training.networks.verifier import TorchVerifier  # noqa: E402

pytestmark = pytest.mark.slow

SMALL = NetworkShape(320, width=64, hidden=64, taps=5, blocks=((1, 2), (2, 1), (1, 0)), frames_per_step=2)
WORDS = "yellow window garden morning basket purple monkey river number seven paper music".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def uncompiled():
    with torch.compiler.set_stance("force_eager"):
        yield


@pytest.mark.parametrize("shape", [batches.EMBEDDED, batches.HEAD], ids=["embedded", "head"])
def test_the_runtime_computes_what_torch_trained(shape):
    torch.manual_seed(0)
    trained, rng = TorchNetwork(shape, 100), np.random.default_rng(0)
    moments = rng.uniform(1, 2, (2, shape.inputs)).astype(np.float32)
    standard = rng.standard_normal((41, shape.inputs), np.float32)
    expected = trained(torch.from_numpy(np.pad(standard, ((0, shape.delay_steps), (0, 0))))[None])[0]
    network, inputs = trained.export(moments), standard * moments[1] + moments[0]
    logits = logits_of_clip(network, inputs)
    assert np.std(logits - expected.detach().float().numpy()) < 0.03 * logits.std()

    stream, parts = NetworkStream(network), np.split(inputs, [1, 2, 2, 5, 30])
    streamed = np.concatenate([advance(network, [stream], part, [len(part)])[0] for part in parts])
    assert np.array_equal(logits_of(network, streamed), logits[: len(streamed)])

    resumed = TorchNetwork(shape, 100)
    resumed.resume(network)
    assert np.allclose(logits_of_clip(resumed.export(moments), inputs), logits, atol=1e-3)


def test_the_converted_verifier_computes_what_torch_tuned(whisper, demo_samples, tmp_path):
    torch.manual_seed(0)
    head, rng = read_arrays(shipped_folder("en") / HEAD_FILE, Network), np.random.default_rng(0)
    tuned = TorchVerifier(encoder_weights(str(whisper)), TorchNetwork(batches.HEAD, 768), head.moments)
    tuned.head.resume(head)
    spectra = log_mel_of_clip(demo_samples[32_000:64_000])
    inputs = torch.from_numpy(whisper_input(spectra))[None]
    before = tuned(inputs)[0].detach().float().numpy()
    tuned.resume({name: part + rng.normal(0, 0.01, part.shape) for name, part in tuned.tuning().items()})
    after = tuned(inputs)[0].detach().float().numpy()

    np.savez(tmp_path / TUNING_FILE, **tuned.tuning())
    converted = logits_of_clip(head, Encoder(encoder_path(tmp_path, insist=True)).encode(spectra))
    assert np.std(converted - after) < 0.3 * np.std(before - after)


def test_an_interrupted_training_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "CHECKPOINT_STEPS", 2)

    def train(name, batches_left=99):
        def make(rng):
            nonlocal batches_left
            if (batches_left := batches_left - 1) < 0:
                raise KeyboardInterrupt
            inputs = rng.standard_normal((2, 16, SMALL.inputs), np.float32)
            return fit.Batch(inputs, rng.integers(10, size=(2, 32, 1)), np.ones((2, 32, 1), np.float32))

        torch.manual_seed(0)
        fit.fit(network := TorchNetwork(SMALL, 10), make, fit.Schedule(6), tmp_path / name)
        return network.entry.weight

    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", batches_left=3)
    assert torch.equal(train("broken.pt", batches_left=4), train("whole.pt"))


def test_a_pretrained_network_tells_new_states_apart_before_any_training():
    pretrained = read_arrays(shipped_folder("en") / "network.npz", Network)
    spectra = log_mel_of_clip(demo.samples())
    inputs = spectra[: len(spectra) // 4 * 4].reshape(-1, batches.EMBEDDED.inputs)
    phones = Model.load(shipped_folder("en")).states.phone_of[
        logits_of_clip(pretrained, inputs).argmax(axis=1)
    ]
    new = (phones[:, None] * 7 % 41).astype(np.int16)
    network, clip = TorchNetwork(batches.EMBEDDED, 41), PackedClip("", "speech", "", "", 0, len(new))
    transfer(
        network, pretrained, lambda _: inputs, [clip], Labels(new, np.ones(new.shape, np.float16), new[:, 0])
    )
    heard = logits_of_clip(network.export(pretrained.moments), inputs).argmax(axis=1)
    assert np.mean(heard == new[:, 0]) > 0.8


def write_corpus(folder):
    """A language of one's own: a plain lexicon, and a table with no held-out, noise or room rows."""
    rng, rows = np.random.default_rng(0), ["File;Speaker;Transcript"]
    for number in range(70):
        text = " ".join(rng.choice(WORDS, 6))
        soundfile.write(folder / f"{number}.wav", say(text), 16000)
        rows.append(f"{number}.wav;reader {number // 5};{text.capitalize()}.")
    (folder / "manifest.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    english = Lexicon(shipped_folder("en"))
    entries = (f"{word} {' '.join(english.lookup(word)[0]).lower()}\n" for word in [*WORDS, "joy"])
    (folder / "lexicon.txt").write_text("".join(entries))
    return folder / "manifest.csv"


def test_train_makes_a_model_that_spots_repeats_no_finished_work_and_fine_tunes(
    whisper, tmp_path, monkeypatch
):
    monkeypatch.setattr(batches, "EMBEDDED", SMALL)
    monkeypatch.setattr(batches, "HEAD_CHUNKS", 4)
    monkeypatch.setattr(batches, "EMBEDDED_CHUNKS", 4)
    monkeypatch.setattr(batches, "VERIFIER_FRAMES", 200)
    monkeypatch.setattr(discriminative, "SAMPLE", 32)
    # Each new process would load the libraries again. The Gaussians' tests start real ones.
    monkeypatch.setattr(confidence_steps, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    sizes = "--teacher-steps 100 --embedded-steps 400 --verifier-steps 10 --noises 8 --runs 2 --utterances 60"
    model, common = (
        tmp_path / "model",
        ["train", str(write_corpus(tmp_path)), *sizes.split(), "--workers", "1"],
    )
    command = [*common, "--out", str(model), "--lexicon", str(tmp_path / "lexicon.txt")]
    assert cli.run(command) == 0

    assert len(json.loads((model / "model.json").read_text())["phones"]) < 30
    assert (model / "held-out-speakers.txt").read_text().count("reader") == 4
    for verifier in ("off", "on"):
        spotter = Spotter(["purple monkey"], model=model, verifier=verifier, fa_per_hour=10)
        found = hear(spotter, say("river paper purple monkey seven garden"))
        assert [each.keyword for each in found] == ["purple monkey"]
        options = {"model": model, "verifier": verifier, "candidates": True}
        found = hear(Spotter(["monkey", "garden"], commands=True, **options), say("garden"))
        assert [each.keyword for each in found] == ["garden"]
    with pytest.raises(InputError, match="the model has no phone jh, oy"):
        Spotter(["joy"], model=model, verifier="off")

    def times():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "model.work").glob("*.[np]*")}

    before = times()
    assert cli.run([*command, "--only", "encode", "align", "teach", "distil", "tune"]) == 0
    assert len(before) > 8
    assert times() == before

    few_steps = ["--embedded-steps", "2", "--verifier-steps", "2"]
    assert cli.run([*common, "--out", str(tmp_path / "further"), "--start", str(model), *few_steps]) == 0
    spotter = Spotter(["purple monkey"], model=tmp_path / "further", verifier="on", fa_per_hour=10)
    assert len(hear(spotter, say("river paper purple monkey seven garden"))) == 1
