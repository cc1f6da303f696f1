from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from commands import AWKWARD, SMALL

import evidence_fw as ef


@pytest.fixture(scope="session")
def table():
    """Sixty rows, with one gross outlier of `mass` in row 19 of the file."""
    random = np.random.default_rng(0)
    x, dose = random.uniform(-1, 1, (2, 60))
    mass = np.sin(2 * x) + 0.1 * dose + random.normal(0, 0.05, 60)
    mass[17] += 1.5
    grade = np.where(x > 0, AWKWARD, "_low")
    return pd.DataFrame(
        {AWKWARD: x, "dose": dose, "質量 $m$": dose + x, "mass": mass, "grade": grade}
    )


@pytest.fixture(scope="session")
def run(tmp_path_factory, table):
    """Run on some of the table's columns, with the last as the target. Returns the folder."""
    root = tmp_path_factory.mktemp("runs")

    def call(columns, *words, table=table, title=""):
        folder, path = root / (name := uuid4().hex), root / f"{name}.csv"
        path.write_text(title + table[columns].to_csv(index=False), encoding="utf-8")
        usual = [*SMALL, f"data.path={path}", f"data.target={columns[-1]}", f"output={folder}"]
        settings = {word.partition("=")[0]: word for word in [*usual, "tracking=off", *words]}
        ef.run(*settings.values())
        return folder

    return call


@pytest.fixture(scope="session")
def branches(run):
    """An inverse problem: either sign of `root` gives the same `square`."""
    random = np.random.default_rng(0)
    root = random.uniform(0.6, 1.4, 150) * random.choice([-1, 1], 150)
    noise = random.normal(0, 0.04, (2, 150))
    columns = {"square": root**2, "other": random.normal(size=150), "root": root + noise[0]}
    table = pd.DataFrame(columns | {"twice": 2 * root + noise[1]})
    words = "model=mdn", "model.n_components=2", "data.target=[root,twice]"
    return run(list(table), *words, table=table)
