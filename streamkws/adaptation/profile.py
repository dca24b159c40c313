"""What is known of a speaker. Streams add to it, a worker learns from it, and the user corrects it."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from streamkws.adaptation.adapted import AdaptedModel
from streamkws.adaptation.estimator import AdaptationEstimator
from streamkws.adaptation.examples import Example, newest
from streamkws.errors import InputError

KEPT_UPDATES = 8  # that can be rolled back
LEAST_NEWS = 4  # examples, before the worker looks at them; and positives, before the Gaussians move
MOST_NEWS = 24  # positives; the more are known, the less a few new ones change
MOST_DOUBTS = 32  # new impostors, after which the model in use is checked again

Job = Callable[[], None]


@dataclass(frozen=True)
class Memory:
    """All of a profile that must be stored. The adapted model follows from it."""

    examples: tuple[Example, ...] = ()
    next_number: int = 1
    updates: tuple[int, ...] = ()  # for each of the latest, the number of the first example that it lacked
    is_frozen: bool = False
    model: str = ""  # the identity of the one that made the examples' embeddings, once there is one


class Profile:
    """What has been learned of one speaker.

    Any thread may use it, and the streams of one spotter may share it.

    `submit` gives a job to a worker. Without one the stream waits for each update, so results repeat exactly.
    """

    def __init__(
        self,
        memory: Memory | None = None,
        *,
        submit: Callable[[Job], object] = lambda job: job(),
    ) -> None:
        self.memory, self.adapted = memory or Memory(), AdaptedModel()
        self._submit = submit
        self._lock = threading.Lock()
        self._estimator: AdaptationEstimator | None = None
        self._numbered = self.memory.next_number
        self._news = self._checked = self._corrections = self._learned_corrections = 0
        self._is_due = self._is_learning = False

    def blank(self) -> "Profile":
        """Returns a profile that has the same worker, knows nothing and is not stored."""
        return Profile(submit=self._submit)

    def suits(self, estimator: AdaptationEstimator) -> bool:
        return self.memory.model in ("", estimator.pipeline.first_stage.model.identity)

    def serve(self, estimator: AdaptationEstimator) -> None:
        """Makes it learn from now on for this spotter's keywords."""
        if not self.suits(estimator):
            raise InputError("the profile was learned with another model")
        with self._lock:
            self.memory = replace(self.memory, model=estimator.pipeline.first_stage.model.identity)
            earlier, self._estimator = self._estimator, estimator
            if earlier is estimator:
                return
            self._corrections += 1
            if earlier and not earlier.pipeline.scores_like(estimator.pipeline):
                self.adapted = AdaptedModel()
        if self.memory.examples:
            self._wake()

    def take_number(self) -> int:
        with self._lock:
            self._numbered += 1
            return self._numbered - 1

    def add(self, example: Example, *, in_place_of: int | None = None) -> None:
        with self._lock:
            if self.memory.is_frozen:
                return
            others = [each for each in self.memory.examples if each.number != in_place_of]
            self.memory = replace(
                self.memory, examples=newest([*others, example]), next_number=self._numbered
            )
            self._news += 1
            is_due = self._news >= max(LEAST_NEWS, len(self.memory.examples) // 10)
        if is_due:
            self._wake()

    def feedback(self, number: int | None, *, right: bool) -> None:
        """Marks a result's `example`. Wrong undoes what was learned from it, and right adds it."""

        def judged(memory: Memory) -> Memory:
            if memory.is_frozen:
                raise InputError("the profile is frozen; thaw it first")
            if all(each.number != number for each in memory.examples):
                raise InputError("that event is not among those that the profile remembers")
            examples = (replace(e, is_right=right) if e.number == number else e for e in memory.examples)
            return replace(memory, examples=newest(examples))

        self._correct(judged)

    def freeze(self, frozen: bool = True) -> None:
        """A frozen profile is used as it is, and learns no more."""
        with self._lock:
            self.memory = replace(self.memory, is_frozen=frozen)

    def roll_back(self) -> None:
        """Forgets what brought the latest update, and all since. What the user enrolled or judged stays."""

        def earlier(memory: Memory) -> Memory:
            if len(memory.updates) < 2:
                raise InputError("there is no earlier update to return to; a reset forgets everything")
            *before, first_number, _ = memory.updates
            examples = (e for e in memory.examples if e.number < first_number or e.is_right is not None)
            # Those that stay join the earlier update. As news they would bring another, without end.
            return replace(memory, examples=tuple(examples), updates=(*before, memory.next_number))

        self._correct(earlier)

    def reset(self) -> None:
        self._correct(lambda memory: replace(memory, examples=(), updates=()))

    def _correct(self, change: Callable[[Memory], Memory]) -> None:
        with self._lock:
            self.memory = change(self.memory)
            self.adapted = AdaptedModel()  # at once: it may rest on what has just been taken back
            self._corrections += 1
        self._wake()

    def _wake(self) -> None:
        with self._lock:
            self._is_due, self._news = True, 0
            if self._is_learning or not self._estimator:
                return
            self._is_learning = True
        self._submit(self._learn)

    def _learn(self) -> None:
        try:
            while self._estimator and self._take_turn():
                self._update(self._estimator)
        except BaseException:
            self._is_learning = False
            raise

    def _take_turn(self) -> bool:
        with self._lock:
            self._is_learning, self._is_due = self._is_due, False
            return self._is_learning

    def _update(self, estimator: AdaptationEstimator) -> None:
        with self._lock:
            memory, gaussians, corrections = self.memory, self.adapted.gaussians, self._corrections
        examples = estimator.usable(memory.examples)
        propagation = estimator.propagation(examples)
        positives, impostors = estimator.sort(examples, propagation.pooled if propagation else {})
        fresh = sum(each.number >= max(memory.updates, default=0) for each in positives)
        is_step = fresh >= max(LEAST_NEWS, min(len(positives) // 2, MOST_NEWS))
        is_corrected = corrections != self._learned_corrections
        served = gaussians.offsets if gaussians else {}
        is_doubted = sum(e.number >= self._checked and e.phrase in served for e in impostors) >= MOST_DOUBTS
        if is_step or is_corrected or is_doubted:
            gaussians = estimator.estimate(
                positives, impostors, None if is_corrected or is_doubted else gaussians
            )
            self._checked = memory.next_number
        vouched = {e.phrase: e.score for e in sorted(positives, key=lambda e: -e.score) if e.is_right}
        with self._lock:
            if corrections != self._corrections:
                return  # another turn is due
            self.adapted = AdaptedModel(
                gaussians, propagation, Counter(each.phrase for each in positives), vouched
            )
            self._learned_corrections = corrections
            if is_step:
                updates = (*(memory.updates or (0,)), memory.next_number)[-KEPT_UPDATES - 1 :]
                self.memory = replace(self.memory, updates=updates)
