"""`evidence-fw log`."""

import argparse
from contextlib import nullcontext
from pathlib import Path


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="evidence-fw log",
        description="Copy a run, a sweep or a saved model to MLflow. Nothing is copied twice.",
    )
    parser.add_argument("run", type=Path, help="a run's or a sweep's folder, or a file from save")
    parser.add_argument("words", nargs="*", metavar="tracking.uri=URI", help="the store to use")
    options = parser.parse_args(argv)

    from evidence_fw.results.storage import read_result
    from evidence_fw.workflow.config.request import read_options
    from evidence_fw.workflow.pipeline import holding
    from evidence_fw.workflow.sweep.plan import Plan, is_sweep
    from evidence_fw.workflow.tracking.settings import TrackingSettings
    from evidence_fw.workflow.tracking.tracker import Tracker

    tracker = Tracker(TrackingSettings(**read_options(options.words, "tracking")))
    path = options.run.absolute()
    if is_sweep(path):
        plan = Plan.read(path)
        with holding(path, wait=False):
            tracker.log_jobs(plan)
            tracker.close_sweep(plan)
    else:
        tree = read_result(path)
        with holding(path, wait=False) if path.is_dir() else nullcontext():
            tracker.log_run(path, tree)
    tracker.say_where(path)
    return int(tracker.problem is not None)
