"""Reading and encoding a million rows by 20 columns, against `pandas.read_csv` alone.

python experiments/reading_speed.py [ROWS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from evidence_fw.data.dataset import DataSettings, load_dataset
from evidence_fw.data.encoding import Encoder

REPEATS = 3


def tables(n_rows: int) -> dict[str, pd.DataFrame]:
    random = np.random.default_rng(0)
    names = [*(f"x{index}" for index in range(19)), "y"]
    numbers = pd.DataFrame(random.normal(size=(n_rows, 20)), columns=names)
    mixed = numbers.round(4).assign(
        x0=[f"S{index:07}" for index in range(n_rows)],
        x1=random.choice(["north", "south", "east", "west"], n_rows),
        x2=random.choice(["yes", "no"], n_rows),
        x3=(np.datetime64("2020-01-01") + random.integers(0, 1500, n_rows)).astype(str),
        x4=numbers["x4"].round(4).mask(random.random(n_rows) < 0.05),
        x5=random.integers(0, 100, n_rows),
    )
    return {"full precision": numbers, "four decimals": numbers.round(4), "mixed": mixed}


def read_and_encode(path: Path) -> None:
    dataset = load_dataset(DataSettings(path=str(path), target="y"))
    encoder = Encoder.fit(dataset.X_train)
    encoder.transform(dataset.X_train)
    encoder.transform(dataset.X_test)


def seconds(job: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """CPU time, over all threads, and wall time."""
    cpu, wall = time.process_time(), time.perf_counter()
    job(path)
    return time.process_time() - cpu, time.perf_counter() - wall


def main(n_rows: int) -> None:
    print(f"{n_rows:,} rows by 20 columns, best of {REPEATS}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables(n_rows).items():
            unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
            pyarrow.csv.write_csv(pa.table(table), path, unquoted)
            jobs = pd.read_csv, read_and_encode
            theirs, ours = np.min([[seconds(j, path) for j in jobs] for _ in range(REPEATS)], 0)
            for clock, pandas_time, our_time in zip(("CPU", "wall"), theirs, ours, strict=True):
                print(
                    f"{name:15} {clock:5} pandas {pandas_time:5.2f} s   ours {our_time:5.2f} s   "
                    f"ratio {our_time / pandas_time:.2f}"
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
