"""A random table amid random titles, comments, units and footnotes reads as the clean one."""

import numpy as np
import pandas as pd
import pytest

from evidence_fw import InputError

ABOVE = [
    "Results of the second trial",
    "Station 12, north shore",
    "Exported 2024-01-05",
    "Operator: Kim; checked by Lee",
    "# y is the yield, in kg",
    "# 1 2 3",
    "#",
    "",
    "Table 3",
    "=====",
]
AMONG = ["# new probe", "# 12, 13 and 14 were repeated", ""]
BELOW = [
    "Source: our own measurements",
    "Notes: wet year, late harvest, 2 plots lost",
    "* provisional value",
    "1) measured twice by hand",
    "# end of file",
    "\ny: yield (kg)\nv0: dose",
    "\n(c) Some Agency, 2001-2021",
    "-----",
    "",
]


def wrapped(seed):
    random = np.random.default_rng(seed)
    n_rows, n_numbers = random.integers(6, 40), random.integers(1, 6)
    numbers = random.normal(size=(n_rows, n_numbers + 1)) * 10.0 ** random.integers(0, 3)
    table = pd.DataFrame(numbers.round(2), columns=[*(f"v{i}" for i in range(n_numbers)), "y"])
    if random.random() < 0.6:
        labels = np.resize(random.permutation(["Poor", "Average", "Good"]), n_rows)
        table.insert(random.integers(n_numbers + 1), "grade", labels)
    delimiter = random.choice(list(",;\t| "))
    decimal = "," if delimiter in ";\t" and random.random() < 0.5 else "."
    header, *rows = table.to_csv(sep=delimiter, decimal=decimal, index=False).splitlines()

    def some(lines, most):
        return list(random.choice(lines, random.integers(most + 1)))

    for line in some(AMONG, 2):
        rows.insert(random.integers(1, len(rows)), line)
    units = ["-" if name == "grade" else random.choice(["mm", "(kg)", "1/s"]) for name in table]
    under = some([delimiter.join(units), delimiter.join(["----"] * len(units))], 2)
    return table, "\n".join([*some(ABOVE, 4), header, *under, *rows, *some(BELOW, 3), ""])


def test_the_clean_table_comes_back_or_an_error_names_a_row(load):
    refusals = []
    for seed in range(150):
        table, text = wrapped(seed)
        try:
            data = load(text)
        except InputError as error:
            assert "Row " in str(error), text
            refusals.append(f"{text}{error}")
        else:
            assert data.X_train.assign(y=data.y_train).to_dict("list") == table.to_dict("list"), (
                text
            )
    assert len(refusals) <= 2, refusals[0]


@pytest.mark.parametrize("row", [0, 1, 2, 3])
@pytest.mark.parametrize("slip", ["bdl,north,5", "1.5,north,bdl", "bdl,north,bdl", "1.5,north"])
def test_a_row_with_a_slip_is_never_taken_for_a_remark(load, row, slip):
    rows = ["1,north,2", "2,south,3", "3,north,4"] * 3
    rows.insert(3 * row, slip)
    with pytest.raises(InputError, match=f"Row {3 * row + 2} "):
        load("\n".join(["x,site,y", *rows]))
