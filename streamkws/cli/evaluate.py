"""`streamkws evaluate` measures hits and false alarms on the user's recordings."""

import json
import logging
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from streamkws.cli.console import columns, write_line
from streamkws.cli.options import spotter_settings
from streamkws.corpora import Utterance, read_corpus
from streamkws.errors import InputError
from streamkws.settings.spotting import SpotterSettings
from streamkws.tools.evaluation.figures import Figures
from streamkws.tools.evaluation.report import REPORT_FILE, RESULTS_FILE, shown, write_results
from streamkws.tools.evaluation.saved import read_detections
from streamkws.tools.evaluation.spotting import Journal, digest, fingerprint, spot_utterances
from streamkws.tools.evaluation.truth import GroundTruth

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = replace(spotter_settings(args), candidates=True)
    try:
        for path in (args.output / REPORT_FILE, args.output / RESULTS_FILE):
            if path.exists() and not args.overwrite:
                raise InputError(f"{path} exists; name another folder with --output, or add --overwrite")
        figures = _evaluate(args, settings, read_corpus(*args.recordings, skip_bad=args.skip_bad))
    except OSError as error:
        raise InputError(f"{error.filename or args.output}: {error.strerror}") from error
    if args.json:
        write_line(json.dumps(figures))
    else:
        _print_table(figures)
    for note in figures["notes"]:
        log.warning("%s", note)
    log.info("wrote %s and %s", args.output / REPORT_FILE, args.output / RESULTS_FILE)
    return 0


def _evaluate(args: Namespace, settings: SpotterSettings, utterances: list[Utterance]) -> Figures:
    budgets = {keyword.phrase: settings.budget(keyword) for keyword in settings.keywords}
    saved = read_detections(args.detections, utterances, budgets) if args.detections else None
    spotter = None if saved else settings.build()
    model = settings.load_model()
    truth = GroundTruth(model, settings.keywords, commands=settings.commands)
    if not settings.commands:
        _warn_of_other_labels(utterances, truth)
    verifying = spotter.verifying if spotter else None
    args.output.mkdir(parents=True, exist_ok=True)
    name = digest(settings, verifying, args.adapt, fingerprint(model.folder))
    journal = Journal(args.output / f".checkpoint-{name}")
    results = spot_utterances(utterances, spotter, truth, journal, skip_bad=args.skip_bad, adapt=args.adapt)
    if saved:
        results = [each._replace(detections=saved[each.utterance]) for each in results]
    described = {
        "recordings": [str(path) for path in args.recordings],
        "detections": str(args.detections) if saved else None,
        "model": str(settings.model or settings.language),
        "verifier": verifying,
        "commands": settings.commands,
        "adapt": args.adapt,
        "fa_per_hour": settings.fa_per_hour,
    }
    figures = write_results(args.output, results, budgets, described, args.examples)
    journal.path.unlink(missing_ok=True)
    return figures


def _warn_of_other_labels(utterances: Sequence[Utterance], truth: GroundTruth) -> None:
    phrases = dict.fromkeys(label.phrase for each in utterances for label in each.labels or ())
    if others := [f'"{phrase}"' for phrase in phrases if not truth.keyword_of(phrase)]:
        listed = ", ".join(others[:10]) + ", ..." * (len(others) > 10)
        log.warning("these labels are not among the keywords, and count as other speech: %s", listed)


def _print_table(figures: Figures) -> None:
    rows = [
        ["keyword", "said", "hit rate, %", "95 % interval", "false alarms", "an hour", "95 % interval", "fom"]
    ]
    for each in (*figures["keywords"], {"keyword": "(all)"} | figures["overall"]):
        own = each["accepted"]
        hits = [shown(own[name]) for name in ("hit_rate", "hit_rate_95")]
        alarms = [shown(own[name], 2) for name in ("fa_per_keyword_hour", "fa_per_keyword_hour_95")]
        counts = str(each["occurrences"]), str(own["false_alarms"])
        rows.append([each["keyword"], counts[0], *hits, counts[1], *alarms, shown(each["fom"])])
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    for keyword, *cells in rows:
        padded = keyword + " " * (widths[0] - columns(keyword))
        write_line("  ".join([padded, *map(str.rjust, cells, widths[1:])]))
