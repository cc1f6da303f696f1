"""What the studies share: quiet runs that leave nothing behind, and their figures' files."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

import evidence_fw as ef

FIGURES = Path(__file__).resolve().parents[1] / "docs" / "figures"


def run(command, table=None):
    """What `evidence-fw run COMMAND` does: an estimator, or a sweep's Dataset.

    A `table` is the data, with its target in the last column.
    """
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        words = [*command.split(), "tracking=off", f"output={folder}/run"]
        if table is not None:
            table.to_csv(f"{folder}/table.csv", index=False)
            words += [f"data.path={folder}/table.csv", f"data.target={table.columns[-1]}"]
        return ef.run(*words)


def panels(count):
    return Figure(figsize=(11, 3.7), layout="constrained").subplots(1, count)


def retitle(ax, title):
    ax.set_title(title, loc="left", y=1, pad=9, fontsize=11, color=ax.xaxis.label.get_color())


def save(ax, name, dpi=90):
    FIGURES.mkdir(exist_ok=True)
    ax.figure.savefig(path := FIGURES / f"{name}.png", dpi=dpi)
    print(f"Wrote {path}")
