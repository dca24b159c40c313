"""A trained network as the start of one for other phones."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from tqdm import tqdm

from streamkws.acoustic.network import Network, embeddings_of_clip
from streamkws.arrays import Floats
from streamkws.training.corpus import Clip
from streamkws.training.labels import Labels
from streamkws.training.model import TorchNetwork
from streamkws.training.state_gaussians import class_means, whitening_of

FRAMES = 100_000
SOFTNESS = 0.7  # Gaussians are too sure of themselves


def transfer(
    network: TorchNetwork,
    donor: Network,
    inputs_of: Callable[[Clip], Floats],
    clips: Sequence[Clip],
    labels: Labels,
) -> None:
    """Gives `network` the donor's weights, and an output layer of Gaussians in the donor's bottleneck.

    A random output layer would send large, senseless gradients through everything that the donor knows.
    """
    states = network.output.out_features
    few = clips[:: 1 + sum(clip.frames for clip in clips) // FRAMES]
    parts = [embeddings_of_clip(donor, inputs_of(clip)) for clip in tqdm(few, "transferring")]
    heard = np.concatenate(
        [labels.likeliest(clip.span)[: len(part)] for clip, part in zip(few, parts, strict=True)]
    )
    embeddings = np.concatenate(parts).astype(np.float64)
    centre, counts = embeddings.mean(axis=0), np.bincount(heard, minlength=states) + 1
    means = class_means(embeddings, heard.astype(np.int32), np.tile(centre, (states, 1)), prior_frames=1)
    whitening = whitening_of(embeddings - means[heard])
    weight = (means - centre) @ whitening @ whitening.T
    bias = -(weight * (means + centre)).sum(axis=1) / 2
    network.resume(donor)
    network.output.weight.data = torch.tensor(SOFTNESS * weight).float()
    network.output.bias.data = torch.tensor(SOFTNESS * bias + np.log(counts / counts.mean())).float()
