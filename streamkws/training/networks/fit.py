"""All three networks share this training loop, which resumes from its checkpoint."""

import itertools
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from streamkws.arrays import Bytes, Floats, Ints
from streamkws.files import replacing
from streamkws.progress import with_progress

log = logging.getLogger(__name__)

CHECKPOINT_STEPS = 200
WARM_STEPS = 100


class Batch(NamedTuple):
    """The inputs of one training step, with soft labels for their frames."""

    inputs: Floats | Bytes
    states: Ints  # each frame's likely ones
    weights: Floats


@dataclass(frozen=True)
class Schedule:
    """The length and the learning rate of one network's training."""

    steps: int
    rate: float = 3e-3
    decay_share: float = 0.6  # of the steps, at the end, over which the rate falls to nothing
    input_scale: float = 1.0
    threads: int = 1

    def rate_at(self, step: int) -> float:
        rising, falling = (step + 1) / WARM_STEPS, (self.steps - step) / (self.decay_share * self.steps)
        return self.rate * min(rising, 1, falling)


def _batches(make: Callable[[np.random.Generator], Batch], steps: range) -> Iterator[list[Tensor]]:
    """Makes each batch while the last trains. Batch n depends only on n, so resuming changes nothing."""
    with ThreadPoolExecutor(1) as pool:
        made = (pool.submit(make, np.random.default_rng(step)) for step in steps)
        for batch, _ in itertools.pairwise(itertools.chain(made, [Future()])):
            yield [torch.from_numpy(part) for part in batch.result()]


def _optimisers(model: nn.Module) -> list[torch.optim.Optimizer]:
    matrices = [p for name, p in model.named_parameters() if name.endswith("weight") and "output" not in name]
    others = [p for p in model.parameters() if all(p is not matrix for matrix in matrices)]
    return [
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]


def fit(
    model: nn.Module,
    make_batch: Callable[[np.random.Generator], Batch],
    schedule: Schedule,
    checkpoint: Path,
) -> None:
    optimisers = _optimisers(model)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        done = saved["step"]

    @torch.compile(dynamic=False)
    def cross_entropy(inputs: Tensor, states: Tensor, weights: Tensor) -> Tensor:
        logits: Tensor = model(inputs * schedule.input_scale).float()
        states, weights = states[:, : logits.shape[1]].long(), weights[:, : logits.shape[1]]
        losses = logits.logsumexp(-1, keepdim=True) - logits.gather(-1, states)
        return (losses * weights).sum() / weights.sum()

    batches = _batches(make_batch, range(done, schedule.steps))
    torch.set_num_threads(schedule.threads)
    losses = []
    for step, batch in enumerate(with_progress(checkpoint.stem, batches, schedule.steps, done), done):
        loss = cross_entropy(*batch)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item())
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == schedule.steps:
            states = [optimiser.state_dict() for optimiser in optimisers]
            with replacing(checkpoint) as unfinished:
                torch.save({"model": model.state_dict(), "optimisers": states, "step": step + 1}, unfinished)
            log.info(
                "%s: step %d of %d, loss %.3f", checkpoint.stem, step + 1, schedule.steps, np.mean(losses)
            )
            losses.clear()
