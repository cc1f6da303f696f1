"""Text becomes the numbers and dates that it means, or an error names the cell."""

import numpy as np
import pandas as pd
import pytest

from evidence_fw import InputError


@pytest.fixture
def column(load):
    """Column x of a file that holds these cells, beside a column of `other` cells."""

    def column(cells, sep="\t", other="1", **settings):
        rows = [["x", "other", "y"]] + [[cell, other, str(i)] for i, cell in enumerate(cells)]
        text = "".join(sep.join(f'"{cell}"' for cell in row) + "\n" for row in rows)
        return load(text, **settings).X_train["x"]

    return column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1e3", "+2", " .5 ", "7."], [1000, 2, 0.5, 7]),
        (["1,5", "2", "1,234"], [1.5, 2, 1.234]),
        (["1,234.5", "2,000", "12"], [1234.5, 2000, 12]),
        (["1.234,5", "2.000", "12"], [1234.5, 2000, 12]),
        (["1\N{NO-BREAK SPACE}234,5", "1'000", "1.000.000"], [1234.5, 1000, 1e6]),
        (["1.0D+03", "2.5D-01"], [1000, 0.25]),
        (["12 deg C", "13 deg C"], [12, 13]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["\N{MINUS SIGN}1.5", "(2)", "3-", "\N{FULLWIDTH DIGIT FOUR}"], [-1.5, -2, -3, 4]),
        (["12 kg", "1.5kg", "3"], [12, 1.5, 3]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["5%", "12,5 %"], [0.05, 0.125]),
        (["1:30", "10:00"], [5400, 36000]),
        (["0:01:30", "10:00:05.5"], [90, 36005.5]),
        (["1", "", "NA", "n/a", "-", "None", "?"], [1, *[np.nan] * 6]),
    ],
)
def test_numbers(column, cells, numbers):
    np.testing.assert_array_equal(column(cells), numbers)


@pytest.mark.parametrize(
    ("cell", "context", "number"),
    [
        ("1.234", {}, 1.234),
        ("1,234", {"sep": ","}, 1234),
        ("1,234", {"sep": ";"}, 1.234),
        ("1,234", {"other": "0.5"}, 1234),
        ("1,234", {"other": "0,5", "sep": ","}, 1.234),
        ("1.234", {"other": "0,5", "sep": ";"}, 1234),
        ("1.234", {"other": "0.5", "sep": ";"}, 1.234),
        ("1,234", {"decimal": "comma"}, 1.234),
        ("1.234", {"decimal": "comma", "sep": ";"}, 1234),
    ],
)
def test_the_rest_of_the_file_settles_a_mark(column, cell, context, number):
    assert column([cell, "987"], **context).tolist() == [number, 987]


@pytest.mark.parametrize(
    ("cells", "sep"),
    [(["1,234", "987"], "\t"), (["1.234", "987"], ";"), (["1,375", "1.25", "1.5"], ",")],
)
def test_an_open_mark_is_refused(column, cells, sep):
    with pytest.raises(InputError, match=r"Row 2 of column 'x'.*data\.decimal"):
        column(cells, sep)


@pytest.mark.parametrize("word", ["about 3", "<0.1", "#DIV/0!", "3 g", "3%", "inf", "1.2.3", "l0"])
@pytest.mark.parametrize("position", [0, 2, 5])
def test_a_stray_word_is_named_by_row_and_column(column, word, position):
    cells = ["1.5", "2", "3", "4", "5"]
    cells.insert(position, word)
    with pytest.raises(InputError, match=f"Row {position + 2} of column 'x' holds"):
        column(cells)
    assert column(cells, missing=word).isna().tolist() == [cell == word for cell in cells]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2 ± 0.1", "3 ± 1"],
        ["59:30", "58:10", "1:00:05"],
        ["1.5 N", "2.5 S"],
        ["<LOD"] * 20 + ["0.3", "0.4"],
        [f"{n} kg" for n in range(1, 20)] + ["300 g"],
        [f"<{n / 100}" for n in range(1, 40)] + [str(n / 7) for n in range(100)],
    ],
)
def test_measurements_with_many_words_do_not_become_categories(column, cells):
    with pytest.raises(InputError, match="not a number"):
        column(cells)


def test_a_stray_word_in_an_excluded_column_does_no_harm(load):
    assert list(load("a,b,y\n1,2,3\n4,oops,6\n7,8,9\n", exclude="b").X_train) == ["a"]


def test_a_number_can_mark_a_gap_however_it_is_written(column):
    assert column(["-999", "-999.0", "2"], missing=-999).isna().tolist() == [True, True, False]


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "Na", "-", "K"],
        ["10-20", "20-30", "60+"],
        ["1 day", "2 weeks"],
        ["12A", "3B", "4C"],
    ],
)
def test_labels_stay_labels(column, cells):
    assert column(cells).tolist() == cells


def test_declared_categories_keep_their_case_and_zeros(column):
    cells = ["AA", "Aa", "aa", "NA", "01", "1"]
    assert column(cells, categorical="x").tolist() == cells
    assert column(["3", "3.0", "4"], categorical="x").tolist() == ["3", "3", "4"]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%y-%m-%d"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_dates(column, spelling):
    minutes = np.random.default_rng(0).integers(0, 10**6, 40)
    moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(minutes, "min")
    expected = moments if "%M" in spelling else moments.normalize()
    settings = {"date_order": "ymd"} if spelling.startswith("%y") else {}
    read = column([*moments.strftime(spelling), ""], **settings)
    assert read.iloc[:-1].tolist() == expected.tolist()
    assert pd.isna(read.iloc[-1])


def test_time_zones_are_brought_to_utc(column):
    read = column(["2024-03-01 12:00+02:00", "2024-03-01 05:00-0500"])
    assert read.tolist() == [pd.Timestamp("2024-03-01 10:00")] * 2


def test_day_and_month_are_never_guessed(column):
    cells = ["01/02/2024", "03/04/2024"]
    for open_cells in cells, ["24-01-15", "24-02-28", "24-03-02"]:
        with pytest.raises(InputError, match=r"Row 2 of column 'x'.*data\.date_order"):
            column(open_cells)
    assert column(cells, date_order="mdy").dt.month.tolist() == [1, 3]
    assert column(cells, other="25/12/2023").dt.month.tolist() == [2, 4]


@pytest.mark.parametrize("odd", ["2024-02-30", "soon", "45000"])
def test_a_stray_among_dates_is_named(column, odd):
    with pytest.raises(InputError, match=r"Row 4 of column 'x'.*not a date"):
        column(["2024-01-01", "2024-01-02", odd])


def test_dates_that_a_spreadsheet_half_converted_are_refused(column):
    with pytest.raises(InputError, match="swapped day and month"):
        column(["2024-10-03", "2024-11-03", "2024-12-03", "13/03/2024", "14/03/2024"])


@pytest.mark.parametrize(
    "levels",
    [["1. White", "2. Black", "3. Asian"], ["0", "1", "2", "3+"], ["1", "2-10", "11-100", "0"]],
)
def test_a_few_recurring_texts_are_labels(column, levels):
    assert list(column(levels * 10)) == levels * 10


@pytest.mark.parametrize("strays", [["2x"], ["failed"] * 5])
def test_a_slip_or_one_word_among_a_few_numbers_is_refused(column, strays):
    with pytest.raises(InputError, match=strays[0]):
        column(["1", "2", "5"] * 10 + strays)


@pytest.mark.parametrize("cells", [["1991 Jan", "1992 Jul"], ["1991 Q1", "1992-Q3"]])
def test_a_month_or_a_quarter_is_its_first_day(column, cells):
    assert list(column(cells)) == list(pd.to_datetime(["1991-01-01", "1992-07-01"]))
