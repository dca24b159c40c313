"""These steps of the recipe train the networks. Each skips what the work folder already has."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from streamkws.acoustic.features import log_mel_of_clip
from streamkws.acoustic.network import Network, logits_of_clip
from streamkws.arrays import Floats
from streamkws.confidence.features import Scoring
from streamkws.files import replacing
from streamkws.model.folder import HEAD_FILE, TUNING_FILE, Model
from streamkws.model.storage import arrays_in, read_arrays, write_arrays
from streamkws.training.data.corpus import SPEECH, PackedClip
from streamkws.training.data.labels import label_corpus
from streamkws.training.data.transcripts import UNKNOWN, untied_states
from streamkws.training.data.vocabulary import vocabulary_of
from streamkws.training.networks import batches
from streamkws.training.networks.alignment import align_corpus
from streamkws.training.networks.batches import SpeechSampler
from streamkws.training.networks.fit import Schedule, fit
from streamkws.training.networks.network import NetworkShape, TorchNetwork, transfer
from streamkws.training.networks.verifier import TorchVerifier
from streamkws.training.networks.whisper_features import STEPS_PER_DEVIATION, encode_clip, encode_corpus
from streamkws.training.work import WorkFolder
from streamkws.verifier.cache import FOLDER_VARIABLE, encoder_path
from streamkws.verifier.fetch import encoder_weights
from streamkws.verifier.verifier import Encoder, Verifier

TYPICAL_CLIPS = 1500
RUN_ON_COST = 2.25  # a syllabic language needs none, since its states ignore the next syllable
FURTHER_RATE, FURTHER_DECAY_SHARE = 1.5e-3, 0.8  # for a network that has been trained before
Trained = TypeVar("Trained", bound=nn.Module)


def _untrained(work: WorkFolder, shape: NetworkShape) -> TorchNetwork:
    torch.manual_seed(0)
    return TorchNetwork(shape, len(work.states().log_prior))


def _as_saved(work: WorkFolder, network: Trained, checkpoint: str) -> Trained:
    network.load_state_dict(torch.load(work.folder / checkpoint)["model"])
    return network


def _verifier(work: WorkFolder) -> TorchVerifier:
    """Builds the verifier, with the weights of the model that it starts from or else the teacher's."""
    head, weights = _untrained(work, batches.HEAD), encoder_weights(os.environ.get(FOLDER_VARIABLE, ""))
    if not (origin := work.start or work.pretrained):
        teacher = _as_saved(work, head, "teacher.pt")
        return TorchVerifier(weights, teacher, np.load(work.folder / "moments.npy"))
    earlier = read_arrays(origin / HEAD_FILE, Network)
    verifier = TorchVerifier(weights, head, earlier.moments)
    if (origin / TUNING_FILE).exists():
        with arrays_in(origin / TUNING_FILE) as tuning:
            verifier.resume(tuning)
    if work.start:
        head.resume(earlier)
    elif not (work.folder / "verifier.pt").exists():
        encoder = Encoder(encoder_path(origin, insist=True))

        def features(clip: PackedClip) -> Floats:
            return encode_clip(encoder, work.corpus.samples(clip.span), max(batches.WINDOW_FRAMES))

        transfer(head, earlier, features, work.corpus.of(SPEECH), work.labels())
    return verifier


def _embedded_inputs(work: WorkFolder, clip: PackedClip) -> Floats:
    even = slice(clip.first_frame, clip.first_frame + clip.frames // 2 * 2)
    return log_mel_of_clip(work.corpus.samples(even) * np.float32(0.4)).reshape(-1, batches.EMBEDDED.inputs)


def _sampler(work: WorkFolder) -> SpeechSampler:
    return SpeechSampler(work.corpus, work.labels(), work.augmenter, work.sizes.telephone_share)


def encode(work: WorkFolder) -> None:
    if not work.start and not (work.folder / "moments.npy").exists():
        encode_corpus(work.corpus, Encoder(encoder_path(None, insist=True)), work.folder, work.sizes.workers)


def align(work: WorkFolder) -> None:
    if not work.start and not (path := work.folder / "alignment.npz").exists():
        trained = [transcript for transcript in work.transcripts if transcript.clip.role == SPEECH]
        untied = untied_states(work.transcripts, work.language)
        write_arrays(path, align_corpus(work.corpus, work.whisper(), trained, untied, work.sizes.states))


def _teacher(work: WorkFolder) -> Callable[[PackedClip], Floats]:
    if work.start:
        verifier = Verifier.load(Model.load(work.start), insist=True)
        features = partial(encode_clip, verifier.encoder)
        return lambda clip: logits_of_clip(verifier.head, features(work.corpus.samples(clip.span)))
    head, whisper, sizes = _untrained(work, batches.HEAD), work.whisper(), work.sizes
    schedule = Schedule(sizes.teacher_steps, input_scale=1 / STEPS_PER_DEVIATION, threads=sizes.workers)
    known = (labels := work.alignment().labels) != UNKNOWN
    # This copies the features into memory, since random reads from disk would set the pace.
    fit(
        head,
        partial(batches.teacher_batch, whisper[known], labels[known]),
        schedule,
        work.folder / "teacher.pt",
    )
    moments = np.array([[0], [STEPS_PER_DEVIATION]], np.float32).repeat(batches.HEAD.inputs, axis=1)
    network = head.export(moments)
    return lambda clip: logits_of_clip(network, whisper[clip.span].astype(np.float32))


def teach(work: WorkFolder) -> None:
    if not (path := work.folder / "labels.npz").exists():
        labels = label_corpus(
            work.corpus, _teacher(work), work.states(), work.transcripts, work.sizes.workers
        )
        write_arrays(path, labels)


def distil(work: WorkFolder) -> None:
    network = _untrained(work, batches.EMBEDDED)
    schedule = Schedule(work.sizes.embedded_steps, threads=max(work.sizes.workers - 1, 1))
    if work.start or work.pretrained:
        schedule = replace(schedule, rate=FURTHER_RATE, decay_share=FURTHER_DECAY_SHARE)
    if work.start:
        network.resume(read_arrays(work.start / "network.npz", Network))
    elif work.pretrained and not (work.folder / "embedded.pt").exists():
        pretrained, clips = read_arrays(work.pretrained / "network.npz", Network), work.corpus.of(SPEECH)
        transfer(network, pretrained, partial(_embedded_inputs, work), clips, work.labels())
    make_batch = partial(batches.embedded_batch, _sampler(work))
    fit(network, make_batch, schedule, work.folder / "embedded.pt")


def tune(work: WorkFolder) -> None:
    make_batch = partial(batches.verifier_batch, _sampler(work))
    schedule = Schedule(
        work.sizes.verifier_steps, FURTHER_RATE, FURTHER_DECAY_SHARE, threads=work.sizes.workers
    )
    fit(_verifier(work), make_batch, schedule, work.folder / "verifier.pt")


def _typical_logits(work: WorkFolder, network: Network) -> Floats:
    """Returns the mean logits, less their best, over the clean frames of each state."""
    labels, clips = work.labels(), work.corpus.of(SPEECH)
    states = network.output.bias.shape[1]
    sums, frames = np.zeros((states, states), np.float32), np.zeros((states, 1), np.float32)
    for clip in clips[:: 1 + len(clips) // TYPICAL_CLIPS]:
        logits = logits_of_clip(network, _embedded_inputs(work, clip))
        frame_states = labels.likeliest(clip.span)[: len(logits)]
        np.add.at(sums, frame_states, logits)
        np.add.at(frames, frame_states, 1)
    means = sums / np.maximum(frames, 1)
    return np.asarray(means - means.max(axis=1, keepdims=True), np.float32)


def export(work: WorkFolder) -> None:
    trained = _as_saved(work, _untrained(work, batches.EMBEDDED), "embedded.pt")
    network = trained.export(batches.SPECTRUM_MOMENTS)
    if work.start and not (work.folder / "text.txt").stat().st_size:
        vocabulary = Model.load(work.start).vocabulary  # a few transcripts would make a poorer one
    else:
        vocabulary = vocabulary_of(work.word_counts(), work.lexicon, work.states())
    scoring = Scoring(run_on_cost=None if work.language.syllabic else RUN_ON_COST)
    Model(work.target, scoring, work.states(), network, vocabulary, _typical_logits(work, network)).save()
    verifier = _as_saved(work, _verifier(work), "verifier.pt")
    write_arrays(work.target / HEAD_FILE, verifier.head.export(verifier.moments.numpy()))
    with replacing(work.target / TUNING_FILE) as unfinished:
        np.savez_compressed(unfinished, allow_pickle=False, **verifier.tuning())


STEPS: dict[str, Callable[[WorkFolder], None]] = {
    step.__name__: step for step in (encode, align, teach, distil, tune, export)
}
