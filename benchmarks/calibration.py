"""The false alarms that a model delivers on one kind of audio, before and after `streamkws calibrate`.

    python benchmarks/calibration.py BACKGROUND TRANSCRIBED KEYWORDS [OPTION OF CALIBRATE]...

It calibrates on the first recordings, without telling it the keywords, and measures on the second.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from streamkws import Spotter
from streamkws.cli import run
from streamkws.confidence.calibration import confidence_of
from streamkws.corpora import read_corpus
from streamkws.model.folder import Model, shipped_folder
from streamkws.settings.keywords import read_keywords
from streamkws.tools.evaluation.figures import Ranking
from streamkws.tools.evaluation.matching import match
from streamkws.tools.evaluation.spotting import Journal, spot_utterances
from streamkws.tools.evaluation.truth import GroundTruth

BUDGETS = (0.2, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("background", "transcribed", "keywords"):
        parser.add_argument(name, type=Path)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for `streamkws calibrate`")
    args = parser.parse_args()
    utterances, keywords = read_corpus(args.transcribed), read_keywords(args.keywords)
    with tempfile.TemporaryDirectory() as scratch:
        calibrated, before_s = Path(scratch) / "model", time.process_time()
        if status := run(["calibrate", str(args.background), "-o", str(calibrated), *args.options]):
            sys.exit(status)
        print(f"calibrating took {time.process_time() - before_s:.0f} s of CPU time")
        for name, folder in (("before", shipped_folder("en")), ("after", calibrated)):
            spotter = Spotter(keywords, model=folder, candidates=True, verifier="on")
            truth, journal = GroundTruth(Model.load(folder), keywords), Journal(Path(scratch) / name)
            results = spot_utterances(utterances, spotter, truth, journal, skip_bad=False)
            matches, hours = match(results), sum(each.seconds for each in results) / 3600
            ranking = Ranking(matches.outcomes)
            for budget in BUDGETS:
                hits, alarms = (
                    (each >= confidence_of(budget)).sum() for each in (ranking.hits, ranking.alarms)
                )
                delivered = f"{alarms / hours / len(keywords):.2f} ({alarms} in {hours:.2f} h)"
                print(
                    f"{name}: asked {budget}, delivered {delivered}; found {hits} of {len(matches.targets)}"
                )


if __name__ == "__main__":
    main()
