"""`evidence-fw log`."""

import argparse
from pathlib import Path


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="evidence-fw log",
        description="Copy a run or a sweep to MLflow. What is there already is not copied again.",
    )
    parser.add_argument("run", type=Path, help="a run's or a sweep's folder")
    parser.add_argument("words", nargs="*", metavar="tracking.uri=URI", help="the store to use")
    options = parser.parse_args(argv)

    from evidence_fw.results.storage import RESULT_FILE
    from evidence_fw.workflow.config.request import read_options
    from evidence_fw.workflow.pipeline import holding
    from evidence_fw.workflow.sweep.plan import Plan, is_sweep, read_run
    from evidence_fw.workflow.tracking.settings import TrackingSettings
    from evidence_fw.workflow.tracking.tracker import Tracker

    tracker = Tracker(TrackingSettings(**read_options(options.words, "tracking")))
    folder = (options.run.parent if options.run.name == RESULT_FILE else options.run).absolute()
    if is_sweep(folder):
        plan = Plan.read(folder)
        with holding(folder, wait=False):
            tracker.log_jobs(plan)
            tracker.close_sweep(plan)
    else:
        tree = read_run(folder / RESULT_FILE)
        with holding(folder, wait=False):
            tracker.log_run(folder, tree)
    tracker.say_where(folder)
    return int(tracker.problem is not None)
