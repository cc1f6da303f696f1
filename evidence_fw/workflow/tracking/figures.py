"""A run's figures as files that wait for MLflow, so that a worker can draw what its parent logs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from evidence_fw.results.view import Result


def stage_figures(folder: Path, tree: xr.DataTree) -> Path:
    """The folder of PNG files, drawn now unless they are there."""
    from evidence_fw.report import run_figures  # untracked runs do without matplotlib
    from evidence_fw.report.style import save_figure

    result = Result(tree)
    staged = folder / f".figures-{result.id if result.is_run else 'model'}"
    if not staged.exists():
        with TemporaryDirectory(dir=folder, prefix=".figures-") as temporary:
            (drawn := Path(temporary) / "figures").mkdir()
            for name, figure in run_figures(tree).items():
                save_figure(figure, drawn / f"{name}.png", dpi=100)
            drawn.rename(staged)
    return staged
