"""The recipe's steps that train networks. Each skips what the work folder already has."""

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
from streamkws.training.data.corpus import SPEECH, Clip
from streamkws.training.data.labels import label_corpus
from streamkws.training.data.transcripts import untied_states
from streamkws.training.data.vocabulary import vocabulary_of
from streamkws.training.networks import batches
from streamkws.training.networks.alignment import align_corpus
from streamkws.training.networks.batches import Examples
from streamkws.training.networks.fit import Schedule, fit
from streamkws.training.networks.network import Shape, TorchNetwork, transfer
from streamkws.training.networks.verifier import TorchVerifier
from streamkws.training.networks.whisper_features import STEPS_PER_DEVIATION, encode_clip, encode_corpus
from streamkws.training.work import Work
from streamkws.verifier.cache import FOLDER_VARIABLE, encoder_path
from streamkws.verifier.encoder import Encoder
from streamkws.verifier.fetch import encoder_weights
from streamkws.verifier.verifier import Verifier

TYPICAL_CLIPS = 1500
RUN_ON_COST = 1.5  # a syllabic language needs none, since its states ignore the next syllable
FURTHER_RATE, FURTHER_DECAY_SHARE = 1.5e-3, 0.8  # for a network that has been trained before
Trained = TypeVar("Trained", bound=nn.Module)


def _untrained(work: Work, shape: Shape) -> TorchNetwork:
    torch.manual_seed(0)
    return TorchNetwork(shape, len(work.states().log_prior))


def _as_saved(work: Work, network: Trained, checkpoint: str) -> Trained:
    network.load_state_dict(torch.load(work.folder / checkpoint)["model"])
    return network


def _verifier(work: Work) -> TorchVerifier:
    """With the weights of the model that it starts from, or else the teacher's."""
    head, weights = _untrained(work, batches.HEAD), encoder_weights(os.environ.get(FOLDER_VARIABLE, ""))
    if not (origin := work.start or work.donor):
        return TorchVerifier(
            weights, _as_saved(work, head, "teacher.pt"), np.load(work.folder / "moments.npy")
        )
    earlier = read_arrays(origin / HEAD_FILE, Network)
    verifier = TorchVerifier(weights, head, earlier.moments)
    if (origin / TUNING_FILE).exists():
        with arrays_in(origin / TUNING_FILE) as tuning:
            verifier.resume(tuning)
    if work.start:
        head.resume(earlier)
    elif not (work.folder / "verifier.pt").exists():
        encoder = Encoder(encoder_path(origin, insist=True))

        def features(clip: Clip) -> Floats:
            return encode_clip(encoder, work.corpus.samples(clip.span), max(batches.WINDOW_FRAMES))

        transfer(head, earlier, features, work.corpus.of(SPEECH), work.labels())
    return verifier


def _embedded_inputs(work: Work, clip: Clip) -> Floats:
    even = slice(clip.first_frame, clip.first_frame + clip.frames // 2 * 2)
    return log_mel_of_clip(work.corpus.samples(even) * np.float32(0.4)).reshape(-1, batches.EMBEDDED.inputs)


def _examples(work: Work) -> Examples:
    return Examples(work.corpus, work.labels(), work.channel, work.effort.telephone_share)


def encode(work: Work) -> None:
    if not work.start and not (work.folder / "moments.npy").exists():
        encode_corpus(work.corpus, Encoder(encoder_path(None, insist=True)), work.folder, work.effort.workers)


def align(work: Work) -> None:
    if not work.start and not (path := work.folder / "alignment.npz").exists():
        trained = [transcript for transcript in work.transcripts if transcript.clip.role == SPEECH]
        untied = untied_states(work.transcripts, work.language)
        write_arrays(path, align_corpus(work.corpus, work.whisper(), trained, untied, work.effort.states))


def _teacher(work: Work) -> Callable[[Clip], Floats]:
    if work.start:
        verifier = Verifier.load(Model.load(work.start), insist=True)
        return lambda clip: logits_of_clip(
            verifier.head, encode_clip(verifier.encoder, work.corpus.samples(clip.span))
        )
    head, whisper = _untrained(work, batches.HEAD), work.whisper()
    schedule = Schedule(
        work.effort.teacher_steps, input_scale=1 / STEPS_PER_DEVIATION, threads=work.effort.workers
    )
    fit(head, batches.teacher_batches(whisper, work.alignment().labels), schedule, work.folder / "teacher.pt")
    network = head.export(
        np.array([[0], [STEPS_PER_DEVIATION]], np.float32).repeat(batches.HEAD.inputs, axis=1)
    )
    return lambda clip: logits_of_clip(network, whisper[clip.span].astype(np.float32))


def teach(work: Work) -> None:
    if not (path := work.folder / "labels.npz").exists():
        write_arrays(
            path,
            label_corpus(work.corpus, _teacher(work), work.states(), work.transcripts, work.effort.workers),
        )


def distil(work: Work) -> None:
    network = _untrained(work, batches.EMBEDDED)
    schedule = Schedule(work.effort.embedded_steps, threads=max(work.effort.workers - 1, 1))
    if work.start or work.donor:
        schedule = replace(schedule, rate=FURTHER_RATE, decay_share=FURTHER_DECAY_SHARE)
    if work.start:
        network.resume(read_arrays(work.start / "network.npz", Network))
    elif work.donor and not (work.folder / "embedded.pt").exists():
        donor, clips = read_arrays(work.donor / "network.npz", Network), work.corpus.of(SPEECH)
        transfer(network, donor, partial(_embedded_inputs, work), clips, work.labels())
    make_batch = batches.embedded_batches(_examples(work))
    fit(network, make_batch, schedule, work.folder / "embedded.pt")


def tune(work: Work) -> None:
    make_batch = batches.verifier_batches(_examples(work))
    schedule = Schedule(
        work.effort.verifier_steps, FURTHER_RATE, FURTHER_DECAY_SHARE, threads=work.effort.workers
    )
    fit(_verifier(work), make_batch, schedule, work.folder / "verifier.pt")


def _typical_logits(work: Work, network: Network) -> Floats:
    """The mean output, less its best, over clean frames of each state."""
    labels, clips = work.labels(), work.corpus.of(SPEECH)
    states = network.output.bias.shape[1]
    sums, frames = np.zeros((states, states), np.float32), np.zeros((states, 1), np.float32)
    for clip in clips[:: 1 + len(clips) // TYPICAL_CLIPS]:
        logits = logits_of_clip(network, _embedded_inputs(work, clip))
        heard = labels.likeliest(clip.span)[: len(logits)]
        np.add.at(sums, heard, logits)
        np.add.at(frames, heard, 1)
    means = sums / np.maximum(frames, 1)
    return np.asarray(means - means.max(axis=1, keepdims=True), np.float32)


def export(work: Work) -> None:
    network = _as_saved(work, _untrained(work, batches.EMBEDDED), "embedded.pt").export(
        batches.SPECTRUM_MOMENTS
    )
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


STEPS: dict[str, Callable[[Work], None]] = {
    step.__name__: step for step in (encode, align, teach, distil, tune, export)
}
