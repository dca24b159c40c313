"""Where each kind of model has its Gaussians, and what moving them does to its logits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.mixtures import Mixtures
from streamkws.adaptation.mllr_map import Gaussians
from streamkws.arrays import Floats, Ints

CHANGE_SCALE = 0.15  # Gaussians are far surer of themselves than a network's softmax is

LogitTransform = Callable[
    [Floats, Floats], Floats
]  # from embeddings and the unadapted logits to the adapted ones


class Bottleneck(NamedTuple):
    """A network's embeddings, turned so that the covariance which all states share is the identity."""

    centre: Floats  # (width,)
    whitening: Floats  # (width, width)
    means: Floats  # (states, width)

    def gaussians(self) -> Gaussians:
        return Gaussians(self.means[:, None], np.ones((len(self.means), 1, 1), np.float32))

    def assign(self, embeddings: Floats, _states: Ints) -> tuple[Floats, Floats]:
        """Returns the frames as points among the Gaussians, and their occupancies."""
        return (embeddings - self.centre) @ self.whitening, np.ones((len(embeddings), 1), np.float32)

    def transform(self, moved: Gaussians) -> LogitTransform:
        """A softmax's weights are not the means, so only the change in log likelihood is added."""
        means = moved.means[:, 0]
        weights = np.float32(CHANGE_SCALE) * self.whitening @ (means - self.means).T
        bias = np.float32(CHANGE_SCALE / 2) * (self.means**2 - means**2).sum(axis=1) - self.centre @ weights

        def changed(embeddings: Floats, logits: Floats) -> Floats:
            logits = logits.copy()  # the verifier's may run on past the embeddings
            logits[: len(embeddings)] += embeddings @ weights + bias
            return logits

        return changed


class MixtureSpace(NamedTuple):
    """A Gaussian model's own mixtures, whose embeddings are its cepstra."""

    mixtures: Mixtures

    def gaussians(self) -> Gaussians:
        return Gaussians(self.mixtures.means, np.reciprocal(self.mixtures.precisions))

    def assign(self, embeddings: Floats, states: Ints) -> tuple[Floats, Floats]:
        log_likelihoods = self.mixtures.by_gaussian(embeddings, states)
        shares = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
        return embeddings, shares / shares.sum(axis=1, keepdims=True)

    def transform(self, moved: Gaussians) -> LogitTransform:
        wider = np.log(moved.variances * self.mixtures.precisions).sum(axis=2) / 2
        mixtures = self.mixtures._replace(
            means=moved.means,
            precisions=np.reciprocal(moved.variances),
            log_weights=self.mixtures.log_weights - wider,
        )
        return lambda embeddings, _logits: mixtures.logits(embeddings)


Space = Bottleneck | MixtureSpace
