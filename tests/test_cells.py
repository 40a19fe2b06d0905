"""Cells as people type them, against the values that they meant."""

import time
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rowfit.errors import InputError
from rowfit.table import Reading, Sheet, Table, Unread, is_small, suffix_key
from rowfit.table.cells import dates, numbers
from rowfit.table.cells.common import to_labels
from rowfit.table.cells.kinds import read_columns

NAN = np.nan
UNSET = Reading()
quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)


def text(*cells):
    return pd.Series(cells, dtype="str", name="x")


def train(cells, separator=",", flags=UNSET, as_text=(), **others):
    table = pd.DataFrame({"x": cells, **others}, dtype="str")
    columns, notes = read_columns(table, separator, flags, as_text)
    return pd.Series(columns["x"].values), columns["x"].reading, " ".join(notes)


def to_numbers(column, flags, trained, separator=""):
    return numbers.to_numbers(column, flags, trained, Reading(separator=separator))


def to_dates(column, flags, trained):
    values, notes = dates.to_dates(column, flags, trained)
    return pd.Series(values), notes


def sheet_of(cells, name="x"):
    return Sheet.of(pd.DataFrame({name: cells}))


def infer(cells, name="x", target=""):
    return Table.infer(sheet_of(cells, name), UNSET, target=target)


def read_new(trained, cells):
    return Table.read_as(sheet_of(cells), UNSET, {"x": "x"}, trained.kinds, trained.readings)


@pytest.mark.parametrize("copies", [1, 600])  # Long columns take other paths.
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2.5 ", "-3e2", "+.5"], [1, 2.5, -300, 0.5]),
        (["1", "", "NA", "?", "#DIV/0!", "-", "inf", "None"], [1, *[NAN] * 7]),
        (["1,234.5", "12,34,567", "1'000", "1 234"], [1234.5, 1234567, 1000, 1234]),
        (["1,234", "999"], [1234, 999]),
        (["1,234", "0,5", ""], [1.234, 0.5, NAN]),
        (["1.234", "2.000,5", "1\xa0000,25"], [1234, 2000.5, 1000.25]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "5.678"], [1.234, 5.678]),
        ([" $1,200.50 ", "$(3.00)", "($4)", "-$5", " $-  "], [1200.5, -3, -4, -5, 0]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12%", "0.5 %"], [12, 0.5]),
        (["−1", "2-", "１２"], [-1, -2, 12]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["68 m²", "70 m²"], [68, 70]),
        (["", ""], [NAN, NAN]),
        (["1.2k", "950", "3K", "2.5 million"], [1200, 950, 3000, 2_500_000]),
        (["$313K", "$1.5M", "$2bn", "$2m"], [313e3, 1.5e6, 2e9, 2e6]),
        (["800k", "1.5m"], [8e5, 1.5e6]),
        (["₹63.5 Lakh", "Rs. 1.5 Cr", "2 crores"], [63.5e5, 1.5e7, 2e7]),
        (["₹63.5 L", "₹80 L"], [63.5e5, 80e5]),
        (["300 K", "280 K"], [300, 280]),
        (["512 GB", "256GB", "1 TB", "500 MB"], [512, 256, 1000, 0.5]),
        (["800 m", "1.5 km", "20 m"], [800, 1500, 20]),
        (["2 kg", "500 g", "1 kg"], [2, 0.5, 1]),
        (["6h 36m", "3h", "45m", "1 hr 5 min", "PT1H30M"], [396, 180, 45, 65, 90]),
        (["1:33:30", "0:27:00", "2 days 01:00:00"], [93.5, 27, 2940]),
        (["1:01:00", "59:30"], [61, 59.5]),
        (["22:22", "07:28", "7:28 PM", "12:05 am", "9pm"], [1342, 448, 1168, 5, 1260]),
        (["2143 - 2243", "920", "1,000–1,200", "3 to 5"], [2193, 920, 1100, 4]),
        (["$50k-$60k", "$80k"], [55_000, 80_000]),
        (["10+ years", "< 1 year", "8 years", "2-4 years", "6 months"], [10, 1, 8, 3, 0.5]),
        (["<1", "9.5", ">100", "≥ 20"], [1, 9.5, 100, 20]),
        (["27.5 S", "41.25 N", "3N", "10°30'S"], [-27.5, 41.25, 3, -10.5]),
        (["122.5° W", "W 70.25"], [-122.5, -70.25]),
        (["60 W", "100 W"], [60, 100]),
        (["1,200 sq. ft.", "900 sqft"], [1200, 900]),
        (["118W", "60W", "1.5 kW"], [118, 60, 1500]),
        (["2700K", "4000K"], [2700, 4000]),
        (["20 kWh", "30 KWH", "1.5 MWh"], [20, 30, 1500]),
        (["500 mW", "200 mW", "2 MW"], [500, 200, 2e9]),
        (["100 acres", "5 acres", "2 sq mi"], [100, 5, 1280]),
        (["855.59 CR", "12.50 CR"], [855.59, 12.5]),
        (["12.50-", "300.25", "$4.00-"], [-12.5, 300.25, -4]),
        (["12.50-", "300.25+"], [-12.5, 300.25]),
        (["0", "1", "2", "3+"], [0, 1, 2, 3]),
        (["$53K-$91K (est.)", "$40K-$60K (est.)"], [72_000, 50_000]),
        (["$900/month", "$1.2k/month"], [900, 1200]),
        (["3 500 €/m²", "980 €/m²"], [3500, 980]),
    ],
)
def test_numbers(cells, values, copies):
    column, reading, _ = train(cells * copies)
    assert column.dtype == "float64"
    assert_array_equal(column, values * copies)
    alone = [to_numbers(text(cell), UNSET, reading)[0][0] for cell in cells]
    assert_array_equal(alone, values)


@pytest.mark.parametrize(
    "cells",
    [
        ["1Fam", "2Story", "1Fam"],
        ["1Story", "2Story"],
        ["A1", "A2"],
        ["1st", "2nd", "3rd"],
        ["5 kg", "3 m", "4 kg", "2 m"],
        ["$5", "€3", "$4", "€2"],
        ["20 °C", "68 °F", "10 °C", "50 °F"],
        ["2-1", "5-3", "12-34567"],
        ["3A", "3B", "4A", "4C"],
        [f"Jan-{day:02}" for day in range(1, 32)],
        ["1.2.10", "1.3.11"],
        ["NA", "EU", "None"],
        ["May", "June"],
        ["400m", "800m", "1500m", "5K", "10K"],
        ["5 Bedroom", "2 BHK", "3 BHK", "1 Bedroom"],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABC"],
        ["38L", "40M", "40L", "38M"],
        ["Set 12", "Gen 11"],
        [f"{n} {a}{b}ton Road" for n, (a, b) in enumerate(product("ABCDEFGH", "aeiouyrl"))],
    ],
)
def test_codes_stay_text(cells):
    assert list(train(cells)[0]) == cells


@pytest.mark.parametrize("length", [9, 3000])
@pytest.mark.parametrize("stray", ["pending", "12 kg", "about 5"])
def test_a_stray_word_is_a_blank_with_a_note(stray, length):
    column, _, notes = train([stray, *map(str, range(length))])
    assert_array_equal(column, [NAN, *range(length)])
    assert f"1 of {length + 1:,}" in notes and stray in notes


def test_a_unit_gets_a_note_but_a_currency_does_not():
    for cells in (["$12", "$3.50"], ["12 €", "3 €"], ["USD 12", "USD 3"]):
        assert train(cells)[2] == ""
    assert "without their '%'" in train(["12%", "3%"])[2]
    assert "without their 'kg'" in train(["12 kg", "3 kg"])[2]


def test_a_real_mix_is_text_with_a_note():
    column, _, notes = train(["1", "2", "3", "red", "blue"])
    assert column[0] == "1" and "60%" in notes


def test_a_frequent_word_for_unknown_leaves_a_column_numbers():
    column, _, notes = train(["unknown"] * 20 + [*map(str, range(30))])
    assert_array_equal(column, [NAN] * 20 + [*range(30)])
    assert "20 of 50" in notes


def test_a_date_that_is_a_code_is_a_blank_in_training_and_in_new_rows():
    sheet = sheet_of(np.array(["9999-12-31", "1970-01-11"], "datetime64[us]"))
    table = Table.infer(sheet, Reading(missing=["9999-12-31"]))
    assert_array_equal(table.values["x"], [NAN, 10])
    assert_array_equal(read_new(table, sheet.cells["x"]).values["x"], [NAN, 10])


def test_as_text():
    assert list(train(["007", "1.0"], as_text=["x"])[0]) == ["007", "1"]


def test_other_columns_settle_the_decimal_mark():
    assert train(["1.234"], ";", y=["0,5"])[0][0] == 1234
    assert train(["1.234"], ";", y=["0.5"])[0][0] == 1.234
    assert train(["1,234"], ",", y=["0,5"])[0][0] == 1.234


@pytest.mark.parametrize(("cell", "separator"), [("1.234", ";"), ("1,234", ";"), ("1,234", "\t")])
def test_an_ambiguous_number_needs_the_flag(cell, separator):
    with pytest.raises(InputError, match=r"'x'.*--decimal"):
        train([cell], separator)
    assert train([cell], separator, Reading(decimal=cell[1]))[0][0] == 1.234


def test_other_cells_never_change_what_a_new_cell_means():
    point, comma = Reading("."), Reading(",")
    assert to_numbers(text("1,234"), UNSET, comma)[0][0] == 1.234
    with pytest.raises(InputError, match="--decimal"):
        to_numbers(text("1,234", "1,000.5"), UNSET, comma)
    assert to_numbers(text("1,234"), point, comma)[0][0] == 1234


def test_a_file_from_another_program_may_have_another_mark():
    _, reading, _ = train(["1.5", "2.25"])
    assert to_numbers(text("1,234", "0,5"), UNSET, reading, ";")[0][0] == 1.234
    with pytest.raises(InputError, match="--decimal"):
        to_numbers(text("1.234"), UNSET, reading, ";")


@pytest.mark.parametrize(
    ("trained", "cell", "value"),
    [
        (["256 GB", "512 GB"], "1 TB", 1000),
        (["256 GB", "512 GB"], "64", 64),
        (["256 GB", "512 GB"], "3 kg", NAN),
        (["$5", "$7"], "USD 1.5k", 1500),
        (["$5", "$7"], "¥500", NAN),
        (["40%", "90%"], "80", 80),
        (["40%", "90%"], "0.8", NAN),
        (["0.4", "0.9"], "80%", 0.8),
        (["400", "900"], "12 m", NAN),
        (["0", "1"], "yes", 1),
    ],
)
def test_another_unit_is_converted_or_reported(trained, cell, value):
    column, reading, _ = train(trained)
    reading = replace(reading, small=is_small(column.to_numpy()))
    values, notes = to_numbers(text(cell, trained[0]), UNSET, reading)
    assert_array_equal(values, [value, column[0]])
    assert any(cell in note and isinstance(note, Unread) for note in notes) == np.isnan(value)
    if np.isnan(value):
        with pytest.raises(InputError, match=f"{cell}.*training had"):
            to_numbers(text(cell), UNSET, reading)


@pytest.mark.parametrize(
    ("name", "cells", "first"),
    [
        ("x", [f"2021010{day}" for day in range(3, 10)], datetime(2021, 1, 3)),
        ("month", ["202103", "202104"], datetime(2021, 3, 1)),
        ("created_at", ["1700000000", "1700003600"], datetime(2023, 11, 14, 22, 13, 20)),
        ("eventTime", ["1700000000500"], datetime(2023, 11, 14, 22, 13, 20, 500_000)),
        ("sale_date", ["45322", "45400"], datetime(2024, 1, 31)),
        ("days", ["45322", "45400"], 45_322),
        ("barrels_per_day", ["45322", "45400"], 45_322),
        ("day_rate", ["45322", "45400"], 45_322),
        ("sales_to_date", ["45322", "45400"], 45_322),
        ("price_date", ["45322", "45400"], datetime(2024, 1, 31)),
        ("revenue_per_month", ["1700000000", "1700003600"], 1_700_000_000),
        ("revenue", ["1700000000", "1700003600"], 1_700_000_000),
        ("price", ["202103", "202104"], 202_103),
        ("time", ["12", "15"], 12),
    ],
)
def test_numbers_that_are_dates(name, cells, first):
    columns, _ = read_columns(pd.DataFrame({name: cells}, dtype="str"), ",", UNSET)
    assert pd.Series(columns[name].values)[0] == first
    if isinstance(first, datetime):
        for new in (text(cells[0]), text(*cells * 1000, ""), pd.Series([int(cells[0])])):
            assert to_dates(new, UNSET, columns[name].reading)[0][0] == first


def test_whole_numbers_in_training_say_nothing_about_the_mark():
    _, reading, _ = train(["1200", "950"], y=["0.5", "1.5"])
    with pytest.raises(InputError, match="--decimal"):
        to_numbers(text("1.200", "950"), UNSET, reading, ";")


def test_mostly_unreadable_cells_are_refused():
    with pytest.raises(InputError, match="'x' should hold numbers"):
        to_numbers(text(*"abcde1"), UNSET, UNSET)
    with pytest.raises(InputError, match="'x' should hold dates"):
        to_dates(text(*"abcde1"), UNSET, UNSET)
    values, notes = to_numbers(text("a"), UNSET, UNSET)
    assert np.isnan(values[0]) and "'a'" in notes[0]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1, np.inf]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series([True, None], dtype="boolean"),
        pd.Series([1, None], dtype="double[pyarrow]"),
        pd.Series([1, None], dtype="category"),
        pd.Series(["1", None], dtype="string"),
        pd.Series(["1", None], dtype="str"),
        pd.Series([Decimal(1), None]),
        pd.Series([1, "n/a"]),
    ],
)
def test_numbers_from_frames(column):
    values, notes = to_numbers(column, UNSET, Reading(","))
    assert_array_equal(values, [1, NAN])
    assert notes == []
    assert_array_equal(to_numbers(column[1:], UNSET, UNSET)[0], [NAN])


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_come_back_exactly(values):
    assert_array_equal(train([repr(value) for value in values])[0], values)
    assert_array_equal(train([f"${value!r}" for value in values])[0], values)


@quick
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_numbers_come_back(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert_array_equal(train(cells, ";")[0], [n / 100 for n in cents])


@quick
@given(
    st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1))),
    st.sampled_from(
        ["%F", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]
    ),
)
def test_dates_come_back_in_a_batch_and_alone(days, date_format):
    days = [*days, date(2024, 1, 31)]
    cells = [day.strftime(date_format) for day in days]
    column, reading, _ = train(cells)
    assert list(column.dt.date) == days
    assert to_dates(text(cells[0]), UNSET, reading)[0][0].date() == days[0]


@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-02-01 10:30:05", datetime(2024, 2, 1, 10, 30, 5)),
        ("2024-02-01T01:30:00+09:00", datetime(2024, 1, 31, 16, 30)),
        ("2024-02-01T01:30:00.5Z", datetime(2024, 2, 1, 1, 30, 0, 500_000)),
        ("1/31/2024 12:05 AM", datetime(2024, 1, 31, 0, 5)),
        ("2024년 2월 1일", datetime(2024, 2, 1)),
        ("2024-02", datetime(2024, 2, 1)),
        ("Feb 2024", datetime(2024, 2, 1)),
        ("Feb-24", datetime(2024, 2, 1)),
        ("2024M02", datetime(2024, 2, 1)),
        ("2024Q3", datetime(2024, 7, 1)),
        ("Q4 2024", datetime(2024, 10, 1)),
        ("Q2'24", datetime(2024, 4, 1)),
        ("20240201T103005", datetime(2024, 2, 1, 10, 30, 5)),
    ],
)
def test_date_spellings(cell, moment, copies):
    assert train([cell] * copies)[0][0] == moment


def test_day_and_month_are_never_guessed():
    cells = ["01/02/2024", "03/04/2024"]
    for ambiguous in (cells, cells[:1], ["13/01/2024", "01/13/2024"]):
        with pytest.raises(InputError, match=r"'x'.*--date-format"):
            train(ambiguous)
    assert train(cells, flags=Reading(date_format="%m/%d/%Y"))[0][0].month == 1
    assert train(cells, y=["13/01/2024", ""])[0][0].month == 2
    with pytest.raises(InputError, match="--date-format"):
        to_dates(text(cells[0]), UNSET, train(["2024-01-31"])[1])


def test_month_starts():
    for cells in (["01/02/2024", "01/03/2024"], ["02/01/2024", "03/01/2024"]):
        column, _, notes = train(cells)
        assert list(column.dt.month) == [2, 3] and "month starts" in notes


def test_dates_in_another_order_than_trainings_are_never_guessed():
    trained, cells = Reading(date_format="%d/%m/%Y"), text("01/02/2024", "01/31/2024")
    with pytest.raises(InputError, match="--date-format %m/%d/%Y"):
        to_dates(cells, UNSET, trained)
    assert list(to_dates(cells, Reading(date_format="%m/%d/%Y"), trained)[0].dt.day) == [2, 31]
    assert to_dates(cells[1:], UNSET, trained)[0][0].day == 31


def test_a_format_of_the_users_own():
    column, reading, _ = train(["240131"], flags=Reading(date_format="%y%m%d"))
    assert column[0] == to_dates(text("240131"), UNSET, reading)[0][0] == datetime(2024, 1, 31)
    with pytest.raises(InputError, match="not a format"):
        train(["01/02/2024"], flags=Reading(date_format="dd/mm/yyyy"))


@pytest.mark.parametrize(
    "column",
    [
        text("45322", ""),
        pd.Series([45322, None]),
        pd.Series([date(2024, 1, 31), None]),
        pd.Series([date(2024, 1, 31), None], dtype="date32[pyarrow]"),
        pd.Series(["2024-01-31", None], dtype="category"),
        pd.Series(["2024-01-31", None], dtype="datetime64[ns]"),
        pd.Series(["2024-01-31 09:00", None], dtype="datetime64[ns, Asia/Seoul]"),
    ],
)
def test_dates_from_frames_and_serial_numbers(column):
    dates, _ = to_dates(column, UNSET, UNSET)
    assert dates[0] == datetime(2024, 1, 31) and pd.isna(dates[1])


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        ([7, 7.0, "7", "7.0", " ７ "], "7"),
        ([True, "TRUE", "true"], "True"),
        ([None, NAN, pd.NA, "", " "], ""),
        (["San  Jose\u0301", " San\xa0José"], "San José"),
        ([12345678901234567891, "12345678901234567891"], "12345678901234567891"),
        *(([cell], cell) for cell in ("007", "NA", "None", "1.10")),
    ],
)
def test_labels(cells, label):
    assert set(to_labels(pd.Series(cells, dtype=object))) == {label}
    for cell in cells:
        assert to_labels(pd.Series([cell], index=[5]))[0] == label


@pytest.mark.parametrize(
    ("numbers", "suffixes"),
    [
        (range(1, 6), {"+": "+", "": "", "-": "-"}),
        (range(20, 50), {"+": "+", "": ""}),
        (range(28, 42), {"": "", "+1": "+1", "+4": "+4"}),
        (range(100, 130), {" CR": "CR", " DR": "dr"}),
        (range(100, 130), {" Cr": "cr", "": ""}),
        (range(100, 130), {" mSv": "mSv", " MSv": "msv"}),
        (range(100, 130), {" mL": "mL", " ML": "ML"}),
        (range(10, 40), {"m": "m", "d": "d"}),
        (range(10, 40), {" °C": "°c", " °F": "°f"}),
        (range(10, 40), {" USD": "$", " EUR": "€"}),
        (range(10, 40), {" per hour": "per hour", " per day": "per day"}),
        (range(10, 40), {"": "", " (hourly)": "(hourly)"}),
        (range(1, 6), {" BHK": "bhk", " Bedroom": "bedroom"}),
    ],
)
def test_a_doubtful_suffix_is_kept_in_a_feature_and_refused_in_a_target(numbers, suffixes):
    cells = [f"{number}{suffix}" for number in numbers for suffix in suffixes]
    table = infer(cells)
    assert table.kinds == {"x": "number"} and list(table.readings) == ["x"]
    assert table.readings["x"].keeps_suffix
    for read in (table, read_new(table, cells)):
        assert_array_equal(read.values["x"], np.repeat(numbers, len(suffixes)))
        assert list(read.values[suffix_key("x")]) == [*suffixes.values()] * len(numbers)
    with pytest.raises(InputError, match="The target 'x'") as refusal:
        infer(cells, target="x")
    assert all(repr(cell) in str(refusal.value) for cell in cells[: len(suffixes)])


def test_suffixes_stay_with_their_rows():
    table = infer([f"{weeks}{days}" for weeks in range(30, 40) for days in ("", "+2", "+4")])
    lacking = Table.read_as(sheet_of([1]), UNSET, {}, table.kinds, table.readings)
    joined = table.take(np.array([2, 0])).append(read_new(table, ["41+6", "n/a"]))
    joined = joined.append(read_new(table, [39.0])).append(lacking)
    assert_array_equal(joined.values["x"], [30, 30, 41, NAN, 39, NAN])
    assert list(joined.values[suffix_key("x")]) == ["+4", "", "+6", "", "", ""]


def test_one_stray_unit_does_not_stop_the_conversion():
    column, _, notes = train(["2 kWh", "3 kWh", "1 MWh"] * 10 + ["5 BTU"])
    assert_array_equal(column, [2, 3, 1000] * 10 + [NAN])
    assert "5 BTU" in notes


@pytest.mark.parametrize(
    "marks", [(" p", " e", " b"), ("*", "†"), (" (p)", "[a]"), ("¹",), ("E",), (" s", " d")]
)
def test_footnotes_cost_a_target_no_rows(marks):
    numbers = np.arange(20, 50) + 0.5
    cells = [f"{n}{marks[i % len(marks)] if i % 5 == 0 else ''}" for i, n in enumerate(numbers)]
    table = infer(cells, target="x")
    assert list(table.values) == ["x"]
    assert_array_equal(table.values["x"], numbers)
    assert_array_equal(read_new(table, cells).values["x"], numbers)


def test_a_remark_that_training_lacked_is_reported():
    new = read_new(infer(["$50K (est.)", "$60K (est.)"]), ["$70K (est.)", "$80K", "$30 (hourly)"])
    assert_array_equal(new.values["x"], [70_000, 80_000, NAN])
    assert isinstance(new.notes[0], Unread)


@pytest.mark.parametrize(("name", "first"), [("longitude", -122.5), ("power", 122.5)])
def test_a_lone_w_is_west_only_under_such_a_name(name, first):
    assert infer(["122.5W", "70.25W"], name).values[name][0] == first


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("zip_code", ["02134", "98101"], "category"),
        ("zip", [98101, 98004] * 4, "category"),
        ("branch", ["00412", "01733", "20991"] * 4, "category"),
        ("store_no", ["001", "002", "003"], "category"),
        ("zip_size", ["1201", "7733"] * 4, "number"),
        ("price", ["00999", "01299"] * 4, "number"),
        ("x", [f"{n * 37:06}" for n in range(1, 50)], "number"),
        ("x", [f"{month:02}" for month in range(1, 13)] * 4, "number"),
        ("x", ["0700", "0930", "1100"] * 4, "number"),
    ],
)
def test_codes_are_told_from_padded_amounts(name, cells, kind):
    assert infer(cells, name).kinds[name] == kind
    assert infer(cells, name, target=name).kinds[name] == "number"


@pytest.mark.parametrize(
    ("form", "months"),
    [
        ("3 {} 2021", "jan feb mar apr maj jun jul aug sep okt nov dec"),
        ("3. {} 2021", "Jan. Feb. März Apr. Mai Juni Juli Aug. Sept. Okt. Nov. Dez."),
        ("lundi 3 {} 2021", "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc."),
        ("3 de {} de 2021", "ene feb mar abr mayo jun jul ago sept oct nov dic"),
    ],
)
def test_months_in_other_languages(form, months):
    cells = [form.format(month) for month in months.split()]
    column, reading, _ = train(cells)
    assert list(column) == [datetime(2021, month, 3) for month in range(1, 13)]
    assert to_dates(text(cells[4]), UNSET, reading)[0][0] == datetime(2021, 5, 3)


@pytest.mark.parametrize(
    "months",
    [
        "Jan Feb Mar Apr Mei Jun Jul Agu Sep Okt Nov Des",
        "jan feb mar apr máj jún júl aug sep okt nov dec",
        "Oca Şub Mar Nis May Haz Tem Ağu Eyl Eki Kas Ara",
    ],
)
def test_an_unknown_language_is_named_as_the_cause(months):
    assert "language" in train([f"3 {month} 2021" for month in months.split()])[2]
    assert train(["Spring 2020", "Fall 2020", "Summer 2021"])[2] == ""


@pytest.mark.parametrize("typed", [False, True])
def test_times_with_and_without_an_offset_are_not_mixed(typed):
    def times(zone):
        moments = pd.date_range("2024-01-01 09:00", periods=3, tz=zone)
        return moments if typed else moments.astype(str)

    local, chicago = infer(times(None)), infer(times("America/Chicago"))
    with pytest.raises(InputError, match="had an offset"):
        read_new(chicago, times(None))
    with pytest.raises(InputError, match="had no offset"):
        read_new(local, times("America/Chicago"))
    assert read_new(chicago, times("UTC")).values["x"][0] % 1 == 9 / 24
    assert read_new(local, times(None)).notes == []
    assert "taken to be in UTC" in read_new(infer(times("UTC")), times(None)).notes[0]


@pytest.mark.parametrize(
    ("unit", "cells", "values"),
    [
        ("°", ["118W", "3N"], [-118, 3]),
        ("", ["38+4", "2-", "2+", "1 CR", "5 (est.)"], [384, -2, 2, 1e7, NAN]),
        ("mw", ["5 mW", "5 MW", "5 kW"], [5, 5, NAN]),
        ("sqm", ["3 sq mi", "1 ha"], [3, NAN]),
        ("k/month", ["$1.2k/month", "$900/month"], [1.2, NAN]),
        ("min", ["1:33:30", "7:28 pm", "07:28"], [93.5, 1168, 448]),
        (None, ["12 kg", "2-"], [12, -2]),
    ],
)
def test_runs_of_formats_1_and_2_read_cells_as_they_did(unit, cells, values):
    assert_array_equal(to_numbers(text(*cells), UNSET, Reading(unit=unit))[0], values)


@pytest.mark.parametrize("piece", ["0123456789ABCDEF", "1", "1 ", "1+", "1.", "a "])
def test_long_cells_are_read_quickly(piece):
    cells = [f"{row}{piece * 20_000}x" for row in range(5)]
    start = time.process_time()
    assert infer(cells).kinds["x"] == "category"
    assert time.process_time() - start < 5  # A quadratic pattern takes minutes.
