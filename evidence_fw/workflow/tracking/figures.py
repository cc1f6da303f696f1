"""A run's figures as files that wait for MLflow, so that a worker can draw what its parent logs."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr


def stage_figures(folder: Path, tree: xr.DataTree) -> Path:
    """The folder of PNG files, drawn now unless they are there."""
    from evidence_fw.report import run_figures  # untracked runs do without matplotlib

    staged = folder / f".figures-{tree.attrs['id']}"
    if not staged.exists():
        with (
            TemporaryDirectory(dir=folder, prefix=".figures-") as temporary,
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
            (drawn := Path(temporary) / "figures").mkdir()
            for name, figure in run_figures(tree).items():
                figure.savefig(drawn / f"{name}.png", dpi=100)
            drawn.rename(staged)
    return staged
