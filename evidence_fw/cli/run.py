"""`evidence-fw run`."""

import argparse

EXAMPLES = """\
examples:
  evidence-fw run                                    a built-in example
  evidence-fw run data.path=plant.csv data.target=yield output=runs/plant
  evidence-fw run data=inverse model=mdn
  evidence-fw run -m model.hidden=4,8,16 seed=0,1,2  a sweep; run it again to resume
  evidence-fw run -m seed="range(20)" launcher=joblib
  evidence-fw run study.yaml                         the same settings, from a file
"""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="evidence-fw run",
        usage="%(prog)s [-m] [--show] [STUDY.yaml] [KEY=VALUE ...]",
        description="Fit a model to a table, write result.nc and log it to MLflow.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over lists of values")
    parser.add_argument("--show", action="store_true", help="print every setting, and run nothing")
    options, words = parser.parse_known_args(argv)
    words += ["-m"] * options.multirun

    if options.show:
        from evidence_fw.workflow.config.request import read_request
        from evidence_fw.workflow.config.show import as_study

        print(as_study(read_request(words)), end="")
        return 0

    from xarray import Dataset

    from evidence_fw.workflow.api import run

    result = run(*words)
    return int(isinstance(result, Dataset) and bool((result["status"] != "finished").any()))
