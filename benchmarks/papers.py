"""The two papers' experiments. docs/papers.md has the results.

    python benchmarks/papers.py weights   --sets FOLDER MODEL_FOLDER WORK_FOLDER [--runs N] [--keywords N]
    python benchmarks/papers.py rejection --sets FOLDER MODEL_FOLDER

weights: the AUC paper's table 1. The phones' weights are trained in each way on the recipe's runs over
held-out speech, and then rank the same hypotheses on mandarin-phone.

rejection: the adaptation paper's figure 4, in command mode, before and after MLLR and MAP. As there, the
first third of each stream serves the adaptation alone, and is not scored. `--adapt` is measured beside it.
"""

import argparse
import json
from collections import namedtuple
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from adaptation import FIGURES, SKIP, Bench, work_point
from kwsbench import RATE, TestSet

from streamkws.acoustic.features import HOP
from streamkws.acoustic.window import Span
from streamkws.adaptation.mllr_map import Statistics, map_estimate, mllr
from streamkws.adaptation.spaces import MixtureSpace
from streamkws.confidence.calibration import confidence_of
from streamkws.model.folder import Model
from streamkws.pipeline.scoring import Candidate
from streamkws.training.confidence.command_runs import utterances_in
from streamkws.training.confidence.discriminative import METHODS, train_weights
from streamkws.training.confidence.keyword_runs import candidates_in, first_stage_of
from streamkws.training.confidence.steps import keyword_runs
from streamkws.training.confidence.trials import Trials
from streamkws.training.sizes import GAUSSIAN, RecipeSizes
from streamkws.training.work import WorkFolder

CACHE = Path.home() / ".cache/kwsbench"
LATE_S = 0.2  # by which an event may end after its utterance
UPDATES = 4  # of the model, along the first third
COMPARED = ("average", "mce", "auc", "full")
PAPERS_ALARMS_PER_OCCURRENCE = 58_343 / (10_126 / 0.916)  # among the hypotheses of its first stage


def samples_of(path):
    samples, rate = soundfile.read(path, dtype="float32")
    return np.pad(soxr.resample(samples, rate, RATE), (0, 2 * RATE))


Measured = namedtuple("Measured", "keyword token_score span features narrowband")


def hypotheses(stage, path):
    """A file's candidates, with one for each keyword and stretch of audio: that with the best token."""
    kept = [[] for _ in stage.targets]
    for hypothesis, window in candidates_in(stage, [samples_of(path)]):
        own = kept[keyword := hypothesis.keyword]
        if own and own[-1].span.is_same_audio(window.span):
            own.pop()  # the decoder repeats itself only with a better token
        features = stage.features(keyword, window.logits, window.rows)
        own.append(Measured(keyword, hypothesis.score, window.span, features, window.narrowband))
    return [(path, each) for own in kept for each in own]


def has_four_phones(traits):
    return traits[:, 0] <= 1


def compare_weights(args):
    test, model = TestSet(args.sets, "mandarin-phone"), Model.load(args.model)
    runs = keyword_runs(
        WorkFolder(args.work, args.model, RecipeSizes(runs=args.runs, keywords=args.keywords)), verified=False
    )
    # As in the paper, the training's keywords are like the test's: two syllables or more.
    trials = Trials.joined([run.trials for run in runs], [len(run.traits) for run in runs])
    trials = trials.where(has_four_phones(trials.traits))
    keyword_hours = sum(run.hours * has_four_phones(run.traits).sum() for run in runs)
    stage = first_stage_of(model, test.keywords)
    found = [each for path in sorted(test.prepare(CACHE).glob("*.wav")) for each in hypotheses(stage, path)]
    found.sort(key=lambda each: -each[1].token_score)

    def figures(weights, count):
        detections = (
            {
                "file": str(path),
                "keyword": test.keywords[each.keyword],
                "end": each.span.stop * model.acoustics.frame / RATE,
                "confidence": weights.score(each.features, stage.traits(each.keyword, each.narrowband)),
            }
            for path, each in found[:count]
        )
        return test.score(list(map(json.dumps, detections)), 0)

    print("weights", "AUC", "AUC, few hypotheses", "FOM", "missed at 1", sep="\t")
    for method in COMPARED:
        weights = train_weights(trials, keyword_hours, METHODS[method])
        every = figures(weights, len(found))
        # The AUC grows with the number of weak hypotheses, so it is also given for as few as the paper had.
        few = figures(weights, round(every["occurrences"] * (1 + PAPERS_ALARMS_PER_OCCURRENCE)))
        aucs = (f"{each['auc'] * (1 - each['missed'] / 100):.3f}" for each in (every, few))
        print(method, *aucs, every["fom"], every["missed_at_1"], sep="\t", flush=True)
    for name, each in (("all", every), ("few", few)):
        print(f"{name}: {100 - each['missed']:.1f} % found, {each['fa_per_keyword_hour']:.0f} FA")


def caught_by_the_paper(bench, lines):
    """Per cent of other words rejected when 10 % of commands are. A command taken for another is accepted."""
    events, commands, others = [json.loads(line) for line in lines], [], []
    for file in bench.files:
        own, said = [each for each in events if each["file"] == file.name], bench.said(file)
        for start, end, keyword in said[int(SKIP * len(said)) :]:
            confidences = (each["confidence"] for each in own if start < each["end"] <= end + LATE_S)
            (commands if keyword else others).append(max(confidences, default=0))
    return 100 * np.mean(np.array(others) < np.percentile(commands, 10))


class CepstralUtterance(NamedTuple):
    file: str
    start_s: float  # of the features
    features: np.ndarray
    narrowband: bool
    is_for_adapting: bool


def utterances_of(bench):
    stage = bench.spotter.pipeline.first_stage
    for file in bench.files:
        said = bench.said(file)
        for window in utterances_in(stage, samples_of(file)):
            is_for_adapting = window.span.stop * HOP / RATE < said[int(SKIP * len(said))][0]
            features = window.embeddings.copy()
            yield CepstralUtterance(
                file.name, window.first * HOP / RATE, features, window.narrowband, is_for_adapting
            )


def scored_utterances(pipeline, transform, utterances):
    for each in utterances:
        logits = transform(each.features, None)
        if scored := pipeline.deciding.scorer.score(
            Candidate(None, logits, Span(0, len(logits)), each.narrowband)
        ):
            yield each, scored


def adapted(pipeline, utterances, threshold):
    """The paper's way: one model for all streams, which picks its own examples and is never checked."""
    model = pipeline.first_stage.model
    space, features, states = MixtureSpace(model.acoustics), [], []
    transform = space.transform(space.gaussians())
    for turn in range(UPDATES):
        for each, scored in scored_utterances(pipeline, transform, utterances[turn::UPDATES]):
            if scored.fa_per_hour < threshold:  # equation 14
                features.append(each.features[scored.features.starts[0] : scored.features.stops[-1]])
                states.append(scored.features.states)
        if states:
            labels = np.concatenate(states)
            points, occupancies = space.assign(np.concatenate(features), labels)
            statistics = Statistics.of(space.gaussians(), points, labels, occupancies)
            moved = mllr(space.gaussians(), statistics, model.phone_classes[model.states.phone_of])
            transform = space.transform(map_estimate(moved, statistics))
    return transform, len(states)


def end_s(utterance, scored):
    return utterance.start_s + scored.features.stops[-1] * HOP / RATE


def print_purity(bench, adapting, thresholds):
    """How many of the unadapted results would become adaptation examples, and how many are right."""
    pipeline, said = bench.spotter.pipeline, {file.name: bench.said(file) for file in bench.files}
    rates, right = [], []
    for each, scored in scored_utterances(pipeline, adapted(pipeline, [], 0)[0], adapting):
        at_s, phrase = end_s(each, scored), pipeline.phrases[scored.keyword]
        rates.append(scored.fa_per_hour)
        right.append(
            any(text == phrase and start < at_s <= end + LATE_S for start, end, text in said[each.file])
        )
    for threshold in thresholds:
        chosen = np.array(right)[np.array(rates) < threshold]
        print(f"unadapted results under {threshold}: {len(chosen)}, of which {chosen.sum()} are right")


def in_the_papers_way(bench, thresholds):
    """Each result's name, and its events."""
    pipeline, utterances = bench.spotter.pipeline, list(utterances_of(bench))
    adapting = [each for each in utterances if each.is_for_adapting]
    print_purity(bench, adapting, thresholds)
    for threshold in (0, *thresholds):
        transform, examples = adapted(pipeline, adapting if threshold else [], threshold)
        events = (
            {
                "file": each.file,
                "keyword": pipeline.phrases[scored.keyword],
                "end": end_s(each, scored),
                "confidence": confidence_of(scored.fa_per_hour),
                "fa_per_hour": scored.fa_per_hour,
            }
            for each, scored in scored_utterances(
                pipeline, transform, [each for each in utterances if not each.is_for_adapting]
            )
        )
        name = f"MLLR and MAP, threshold {threshold}, {examples} lessons" if threshold else "none"
        yield name, list(map(json.dumps, events))


def compare_rejection(args):
    print("set", "adaptation", "caught", "work point", *FIGURES, "missed", sep="\t")
    for name in args.only:
        bench = Bench(args.sets, name, model=args.model)
        if bench.spotter.pipeline.first_stage.model.kind == "gaussian":
            results = list(in_the_papers_way(bench, args.thresholds))
        else:
            results = [("none", bench.each_file(()))]
        for part, lines in (*results, ("--adapt", bench.each_file())):
            own = caught_by_the_paper(bench, lines), work_point(*bench.scores(lines))
            figures = bench.test.score(lines, SKIP)
            shown = (*own, *(figures[each] for each in (*FIGURES, "missed")))
            print(name, part, *(f"{each:.1f}" for each in shown), sep="\t", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    experiments = parser.add_subparsers(required=True)
    weights, rejection = map(experiments.add_parser, ("weights", "rejection"))
    for experiment, run in ((weights, compare_weights), (rejection, compare_rejection)):
        experiment.set_defaults(run=run)
        experiment.add_argument("model", type=Path)
        experiment.add_argument("--sets", type=Path, required=True, help="the folder of test sets")
    weights.add_argument("work", type=Path, help="the folder in which the model was trained")
    for size in ("runs", "keywords"):
        weights.add_argument(
            f"--{size}", type=int, default=getattr(GAUSSIAN, size), help="as in the training"
        )
    sets = ("digits", "commands200")
    rejection.add_argument("--only", nargs="+", choices=sets, default=sets)
    rejection.add_argument(
        "--thresholds",
        nargs="+",
        type=float,
        default=[0.01, 0.1, 1],
        help="for a lesson, in false alarms an hour",
    )
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
