"""`evidence-fw run`."""

import argparse

from evidence_fw.workflow.config.options import OPTIONS

EXAMPLES = """\
examples:
  evidence-fw run                                    a built-in example
  evidence-fw run data.path=plant.csv data.target=yield output=runs/plant
  evidence-fw run data=inverse model=mdn
  evidence-fw run -m model.hidden=4,8,16 seed=0,1,2  a sweep; run it again to resume
  evidence-fw run -m seed="range(20)" launcher=joblib
  evidence-fw run data.folds=5                       cross-validation
  evidence-fw run -m model=mlp,sklearn_gp            against a baseline
  evidence-fw run study.yaml                         the same settings, from a file
  evidence-fw run --config-dir conf model=mine       your own Hydra configs
"""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="evidence-fw run",
        usage="%(prog)s [OPTIONS] [STUDY.yaml] [KEY=VALUE ...]",
        description="Fit a model to a table, write result.nc and log it to MLflow.",
        epilog=EXAMPLES,
        parents=[OPTIONS],
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--show", action="store_true", help="print every setting as a study file")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config")
    parser.add_argument("--resolve", action="store_true", help="with --cfg: fill in ${...}")
    options, words = parser.parse_known_args(argv)

    from evidence_fw.workflow.config.request import Request
    from evidence_fw.workflow.config.words import words_given

    request = Request(words_given(options, words))
    if options.show or options.cfg:
        from evidence_fw.workflow.config.show import as_config, as_study

        text = (
            as_study(request) if options.show else as_config(request, options.cfg, options.resolve)
        )
        print(text, end="")
        return 0
    if not request.is_sweep:
        from evidence_fw.workflow.single import run_single

        run_single(request)
        return 0
    from evidence_fw.workflow.sweep.runner import run_sweep

    return int((run_sweep(request)["status"] != "finished").any())
