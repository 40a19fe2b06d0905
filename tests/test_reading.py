"""Files as people save them, against the cells that a person would see."""

import csv
import gzip
import io
import re
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from rowfit.errors import InputError
from rowfit.table import Reading, Table, name_key, open_sheet
from rowfit.table.cells.common import TEXT
from rowfit.table.layout import containers
from rowfit.table.writing import write_csv

SHARED = Path(__file__).parents[2] / "shared" / "files"
HEADER = "city,rooms,price\n"
BODY = "Oslo,2,10.5\nNew York,3,20\nRome,007,NA\nLima,5,41\n"
CELLS = [line.split(",") for line in (HEADER + BODY).splitlines()]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_sheet(path, **options)

    return read


def grid(table):
    return [list(table.cells), *table.cells.to_numpy().tolist()]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + BODY,
        HEADER + BODY.strip(),
        "\ufeff" + HEADER + BODY,
        " city , rooms,price \n" + BODY,
        *((HEADER + BODY).replace(",", separator) for separator in ";\t|"),
        *((HEADER + BODY).replace("\n", end) for end in ("\r\n", "\r")),
        (HEADER + BODY).replace("New York", '"New York"').replace(",", " "),
        (HEADER + BODY).replace("New York", '"New York"').replace(",", "   "),
        (HEADER + BODY).replace("New York", '"New York"').replace(",", ", ").replace("NA", '"NA"'),
        gzip.compress((HEADER + BODY).encode(), mtime=0),
    ],
)
def test_spellings_of_one_table(read, text):
    table = read(text)
    assert grid(table) == CELLS
    assert table.has_header and table.notes == []
    assert all(dtype == TEXT for dtype in table.cells.dtypes)


@pytest.mark.parametrize("names", [(), ("rooms", "City")])
@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Homes sold\n\n" + HEADER + BODY, "above the table"),
        ("Homes, by city, in 2024\n\n" + HEADER + BODY, "above the table"),
        ("Exported,2024-01-31\nRows,4\n\n" + HEADER + BODY, "above the table"),
        ("Place,Size,\n" + HEADER + BODY, "above the table"),
        ("4,3,\n" + HEADER + BODY, "above the table"),
        ("sep=,\n" + HEADER + BODY, "sep=,"),
        ("# one, two, three\n" + HEADER + BODY, "above the table"),
        ("```csv\n" + HEADER + BODY + "```\n", "comment"),
        (HEADER + BODY.replace("Rome", "# checked, twice\nRome"), "comment"),
        (HEADER + BODY + "Source: land registry\n", "comment"),
        (HEADER + BODY.replace("Rome", "\n  \n,,\nRome"), "3 empty"),
        (HEADER + BODY.replace("Rome", HEADER + "Rome"), "repeated header"),
        (HEADER + ",count,EUR\n" + BODY, "units"),
        (HEADER + "name,-,EUR\n" + BODY, "units"),
        (HEADER + "-,-,-\n" + BODY, "units"),
        ("# one; two\n" * 20 + HEADER + BODY, "above the table"),
        ((HEADER + BODY).replace("\n", ",\n"), "no name and no values"),
        (HEADER + BODY + "Total,17,71.5\n", "totals"),
        (HEADER + BODY + "Total,,71.5\nAverage,4.25,23.83\n", "2 row(s) of totals"),
        (HEADER + BODY + ",17,71.5\n", "totals"),
        (HEADER + "Total,17,71.5\n" + BODY, "totals"),
        (HEADER + BODY.replace("Rome", "Subtotal,5,30.5\nRome") + "Total,17,71.5\n", "2 row(s)"),
        (HEADER + "Total,17,71.5\n" + BODY.replace("Rome", "Subtotal,5,30.5\nRome"), "2 row(s)"),
    ],
)
def test_what_is_not_data_is_left_out_with_a_note(read, text, note, names):
    table = read(text, names=names)
    assert grid(table) == CELLS
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    "row", ["Total,4,12", "Total Recall,4,12", "Bern,17,3", "#12,4,12", "Bern,,", "Bern,?,n/a"]
)
def test_data_that_resembles_junk_stays(read, row):
    assert grid(read(HEADER + BODY + row)) == [*CELLS, row.split(",")]
    assert grid(read(HEADER + row + "\n" + BODY))[1] == row.split(",")


@pytest.mark.parametrize(
    ("text", "names", "columns", "n_rows"),
    [
        ("1,2.5,3\n4,5.5,6\n", (), None, 2),
        (BODY, (), None, 4),
        ("Oslo,many,2.5\n" + BODY, (), None, 5),
        ("2104,3,399900", (), None, 1),
        ("2104,,", ("column_1", "column_2", "column_3"), None, 1),
        ("Oslo,flat,new", ("column_1", "column_2", "column_3"), None, 1),
        ("1,5;2,5;3\n4,5;5,5;6\n", (), None, 2),
        ("1,5 2,5 3\n4,5 5,5 6\n", (), None, 2),
        ("  1.5   2  3\n 14.5  25  6\n", (), None, 2),
        ("2001,2002,2003\n2004,2006,2005\n2001,2001,2009\n", (), None, 3),
        ("land,2019,2020\nPeru,5,6\nChad,7,8\n", (), ["land", "2019", "2020"], 2),
        ("0,1,2\n5,3,1\n4,4,2\n", (), ["0", "1", "2"], 2),
        (",0,1\n0,.5,.3\n1,.4,.2\n", (), ["unnamed_1", "0", "1"], 2),
        (",sales\n2024-01-01,5\n2024-01-02,7\n", (), ["unnamed_1", "sales"], 2),
        ("400,410,fat\n.1,.2,5\n.3,.4,6\n", (), ["400", "410", "fat"], 2),
        ('"x" "y"\n"a" 1 2\n"b" 3 5\n', (), ["unnamed_1", "x", "y"], 2),
        ("x,y\n1,7,2\n2,3,5\n", (), ["unnamed_1", "x", "y"], 2),
        ("name x\nLee,A 1\nKim,B 2\n", (), ["name", "x"], 2),
        ("# x y\n1.5 2\n3 4\n", (), ["x", "y"], 2),
        ("# x,y\n1.5,2\n3,4\n", (), ["x", "y"], 2),
        ("id,2019 sales,30d\n1,5,6\n2,7,8\n", (), ["id", "2019 sales", "30d"], 2),
        ("x,y\n1,2\n2,4\n3,6\n6,12\n", (), ["x", "y"], 4),
        ("5 kg,3 m,1\n6 kg,2 m,4\n", (), None, 2),
        ("#,x\n1,2\n2,4\n", (), ["#", "x"], 2),
        ("x,x,x_2\n1,2,3\n", (), ["x", "x_3", "x_2"], 1),
        ("x,empty\n1,\n2,\n", (), ["x", "empty"], 2),
        ("x,y\n1,2\n", (), ["x", "y"], 1),
        ("x,y\n1,2\n3,4\n", ("column_1",), ["x", "y"], 2),
        ("city,kind\nOslo,flat\nRome,house\n", (), ["city", "kind"], 2),
        ("To price,May\ncity,kind\nOslo,flat\n", ("city", "kind"), ["city", "kind"], 1),
        ("price\n1,5\n2,25\n", (), ["price"], 2),
        ("sale price\n1,234\n999\n", (), ["sale price"], 2),
        ("city\nNew York\nSan Jose\n", (), ["city"], 2),
        ("home city\nNew York\n", ("home_city",), ["home city"], 1),
    ],
)
def test_header(read, text, names, columns, n_rows):
    table = read(text, names=names)
    assert list(table.cells) == (columns or ["column_1", "column_2", "column_3"])
    assert table.has_header == bool(columns)
    assert list(table.cells.index) == list(range(n_rows))


def test_a_last_row_is_a_total_only_if_it_adds_up(read):
    text = "shop,sales\n" + "".join(f"s{n},{n}\n" for n in range(1, 7))
    assert len(read(text + ",21\n").cells) == 6
    kept = read(text + "Total,40\n")
    assert len(kept.cells) == 7 and "doesn't add up" in kept.notes[0]


def test_short_rows_are_padded(read):
    table = read(HEADER + BODY + "Bern,4\n")
    assert grid(table)[-1] == ["Bern", "4", ""]
    assert "line 6" in table.notes[0]


def test_two_stray_quotes_that_hide_rows_get_a_note(read):
    table = read(HEADER + BODY + '"Bern,1,2\nKiev,3,4\nBonn",5,6\n')
    assert "quotes" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (" \n\n", {}, "is empty"),
        (HEADER, {}, "no rows"),
        (HEADER + BODY + "Bern,1,2,3\n", {}, "4 cells on line 6"),
        ("name,price\nx,1,234\ny,2,345\n", {}, "3 cells on line 2"),
        (HEADER + BODY + 'Bern,1,"2\nBonn,3,4\n', {}, "line 6 that is never closed"),
        ("größe\n1\n".encode("cp1252"), {}, "utf-8 encoding.*cp1252.*gbk.*cp949.*utf-16.*UTF-8"),
        ((HEADER + BODY).encode("utf-16-le"), {}, "utf-16"),
        (HEADER + BODY, {"encoding": "klingon"}, "klingon"),
        (gzip.compress((HEADER + BODY).encode(), mtime=0)[:-9], {}, "damaged"),
        (HEADER + BODY, {"name": "table.xlsx"}, "damaged"),
        (b"PAR1\x15\x04\x15\x80", {}, "damaged or incomplete Parquet"),
        (HEADER + BODY, {"sheet": "Homes"}, "not a workbook"),
        pytest.param(("1," * 10_000 + "1\n") * 2, {}, "10,000 columns", id="wide"),
    ],
)
def test_bad_input(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_bad_paths(tmp_path):
    with pytest.raises(InputError, match="folder"):
        open_sheet(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        open_sheet(tmp_path / "absent.csv")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_limit_applies_after_decompression(read, monkeypatch, pack):
    monkeypatch.setattr(containers, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="limit"):
        read(pack((HEADER + BODY * 50_000).encode()))


def test_a_gz_trailer_over_the_limit_is_refused_before_unpacking(read, monkeypatch):
    monkeypatch.setattr(containers, "MAX_BYTES", 100_000)
    content = gzip.compress((HEADER + BODY * 5000).encode())
    monkeypatch.delattr(gzip, "GzipFile")
    with pytest.raises(InputError, match="limit"):
        read(content)


def test_a_gz_trailer_is_not_the_only_check(read, monkeypatch):
    with pytest.raises(InputError, match="damaged"):  # too small a file to hold that much
        read(gzip.compress((HEADER + BODY).encode())[:-4] + b"\xff" * 4)
    monkeypatch.setattr(containers, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="limit"):  # The trailer counts only the last member.
        read(gzip.compress((HEADER + BODY * 50_000).encode()) + gzip.compress(BODY.encode()))


@pytest.mark.parametrize(
    ("content", "what"),
    [
        ('[{"x": 1, "y": 2}, {"x": 3, "y": 4}]', "JSON"),
        ('\ufeff{\n  "x": [1, 3],\n  "y": [2, 4]\n}\n', "JSON"),
        ('{"x": 1, "y": 2}\n{"x": 3, "y": 4}\n', "JSON"),
        ('["x", "y"]\n[1, 2]\n', "JSON"),
        ("[\n  1,\n  2\n]\n", "JSON"),
        (gzip.compress(b'{"x": 1}\n{"x": 3}\n', mtime=0), "JSON"),
        ("<!DOCTYPE html>\n<title>Sign in, please</title>\n", "HTML or XML"),
        ("<table>\n<tr><td>1,5</td></tr>\n</table>\n", "HTML or XML"),
        ('<?xml version="1.0"?>\n<row x="1" y="2"/>\n', "HTML or XML"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "a binary file"),
        (bytes(range(128)) * 4, "a binary file"),
    ],
)
def test_other_formats_are_refused(read, content, what):
    with pytest.raises(InputError, match=f"is {what}, not a table"):
        read(content)


@pytest.mark.parametrize("header", ["[x],[y]", "[1],[2]", "<DATE>,<CLOSE>", "{x},{y}"])
def test_names_in_brackets_are_still_a_table(read, header):
    assert grid(read(f"{header}\n1,2\n3,5\n"))[0] == header.split(",")


@pytest.mark.parametrize("names", [(), ("column_1", "column_2", "column_3", "column_4")])
@pytest.mark.parametrize("first", ["506,13,,,,", ",,,,,7", "506,,,,,\n,13,,,,", ",,,,3,"])
def test_a_mostly_blank_first_row_is_data_unless_a_header_follows(read, first, names):
    body = "1,2.5,Oslo,4,,6\n7,8.5,Rome,1,,3\n4,0.5,Lima,2,9,8\n3,1.5,Bern,7,,2\n" * 3
    body += "5,3.5,Bonn,6,,1\n" * 30  # The fifth column is filled only near the top.
    table = read(f"{first}\n{body}", names=names)
    assert grid(table)[1:] == [line.split(",") for line in f"{first}\n{body}".split()]
    table = read(f"{first}\na,b,c,d,e,f\n{body}", names=names)
    assert grid(table) == [line.split(",") for line in f"a,b,c,d,e,f\n{body}".split()]
    assert "above the table" in table.notes[0]


@pytest.mark.parametrize("encoding", ["cp949", "utf-16"])
def test_named_encoding(read, encoding):
    assert grid(read("가격,b\n1,2\n".encode(encoding), encoding=encoding))[0] == ["가격", "b"]


def test_head_only_stops_early(read):
    content = (HEADER + 'a,1,2\n"b\nc",1,2\n' * 100_000).encode() + b"\xff"
    assert list(read(content, head_only=True).cells) == CELLS[0]


def test_rows_survive_being_read_in_pieces(read, monkeypatch):
    monkeypatch.setattr(containers, "HEAD_CHARACTERS", 101)
    text = HEADER + (BODY + '"a\nb\nc",1,2\n') * 100
    assert grid(read(text)) == list(csv.reader(io.StringIO(text)))
    with pytest.raises(InputError, match="line 702"):
        read(text + "1,2,3,4\n")


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Homes")
    for row in (["sold", "id", "price"], [date(2024, 2, 1), "007", 1 / 3], [None, "a,b", 5]):
        sheet.append(row)
    book.save(tmp_path / "homes.XLSX")
    table = open_sheet(tmp_path / "homes.XLSX")
    assert grid(table)[1:] == [["2024-02-01", "007", 1 / 3], ["", "a,b", 5]]
    assert "'Homes'" in table.notes[0]


@contextmanager
def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    yield book
    book.save(path)


def test_hidden_sheets_are_skipped_unless_named():
    with workbook("t.xlsx", ["code", "rate"], [1, 2], [3, 5]) as book:
        book.create_sheet("Data").append(["x", "y"])
        book["Data"].append([7, 8])
        book.active, book["Sheet"].sheet_state = 1, "hidden"
    assert grid(open_sheet(Path("t.xlsx"))) == [["x", "y"], [7, 8]]
    assert list(open_sheet(Path("t.xlsx"), sheet="sheet").cells) == ["code", "rate"]
    with pytest.raises(InputError, match=r"no sheet 'Dta'\. It has: Data"):
        open_sheet(Path("t.xlsx"), sheet="Dta")


def test_merged_cells_percentages_and_row_numbers():
    rows = [["Sales"], [], ["region", "share", "y"], ["North", 0.125, 1], [None, 0.07, 4]]
    with workbook("t.xlsx", *rows) as book:
        book.active.merge_cells("A1:C1")
        book.active.merge_cells("A4:A5")
        book.active["B4"].number_format = book.active["B5"].number_format = "0.0%"
    sheet = open_sheet(Path("t.xlsx"))
    assert sheet.cells.astype(str).to_numpy()[:, :2].tolist() == [
        ["North", "12.5%"],
        ["North", "7%"],
    ]
    assert sheet.lines.tolist() == [4, 5]


@pytest.mark.parametrize(
    ("cell", "content", "message"),
    [("B3", "=A3*2", "B3. Open and save it in Excel"), ("XFD1048576", "x", "stray cell")],
)
def test_a_workbook_is_refused_for_the_true_reason(cell, content, message):
    with workbook("t.xlsx", ["x", "y"], [1, 2], [3, 5]) as book:
        book.active[cell] = content
    with pytest.raises(InputError, match=message):
        open_sheet(Path("t.xlsx"))


def test_parquet_and_a_zip_of_one_table():
    frame = pd.DataFrame({"city": ["Oslo", "Rome"], "price": [1.234, 5.0]})
    frame.to_parquet("t.parquet")
    assert open_sheet(Path("t.parquet")).cells.equals(frame)
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/t.csv", HEADER + BODY)
        archive.writestr("__MACOSX/data/._t.csv", "x")
        archive.writestr("README.md", "x")
    assert grid(open_sheet(Path("t.zip"))) == CELLS
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.write("t.parquet")
    with pytest.raises(InputError, match=r"zip of 2 files.*t\.csv, t\.parquet"):
        open_sheet(Path("t.zip"))


def rewrite(path, *edits):
    """Change a workbook's XML, as another program would have written it."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    for old, new in edits:
        assert any(re.search(old, text) for text in parts.values())
        parts = {name: re.sub(old, new, text) for name, text in parts.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [
            (r"schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
            (r"schemas.openxmlformats.org/(officeDocument)/2006/r", r"purl.oclc.org/ooxml/\1/r"),
        ],
        [("<fill><patternFill ?/></fill>", "<fill/>")],
        [('<family val="2"', '<family val="34"')],
        [('<dimension ref="[^"]*"', '<dimension ref="A1:A1"')],
        [(r' r="[A-Z]*\d+"', "")],
        [('Target="/xl/', 'Target="')],
    ],
)
def test_any_exporters_workbook_keeps_its_percentages(edits):
    with workbook("t.xlsx", ["Read me"]) as book:
        sheet = book.create_sheet("Data")
        for row in (["usual", "own", "label", "y"], [0.25, 0.5, 7, 1], [0.5, 0.125, 9, 4]):
            sheet.append(row)
        for letter, code in zip("ABC", ("0%", "0.0%", '0"%"'), strict=True):
            sheet[f"{letter}2"].number_format = sheet[f"{letter}3"].number_format = code
    rewrite("t.xlsx", *edits)
    cells = open_sheet(Path("t.xlsx")).cells.astype(str)
    assert cells.to_numpy().tolist() == [
        ["25%", "50%", "7.0", "1.0"],
        ["50%", "12.5%", "9.0", "4.0"],
    ]


def test_formulas_that_were_computed_are_read_even_if_they_give_nothing():
    with workbook("t.xlsx", ["x", "y"], [1, "=A2*2"], [3, '=""'], [4, 8]):
        pass
    rewrite("t.xlsx", (r"2</f><v ?/>|2</f><v></v>", "2</f><v>2</v>"), ('r="B3"', 'r="B3" t="str"'))
    y = open_sheet(Path("t.xlsx")).cells.y
    assert (y[0], y[2]) == (2, 8) and (pd.isna(y[1]) or y[1] == "")


def as_parquet(columns, **options):
    parquet.write_table(pa.table(columns), "t.parquet", **options)
    return Path("t.parquet")


@pytest.mark.parametrize("source", [as_parquet, pa.table, pl.DataFrame])
def test_ids_and_bytes_come_out_as_they_went_in(source):
    columns = {
        "order": pa.array([1234567890123456789, None, 7]),
        "large": pa.array([2**64 - 1, 1, None], pa.uint64()),
        "hash": pa.array([b"\xff\x00", None, b"\x00\x12"]),
        "city": pa.array(["Malmö".encode(), b"New York", None]),
        "kind": pa.array([b"\xfe", b"flat", b"\xfe"]).dictionary_encode(),
        "y": pa.array([1.5, None, 2.25]),
    }
    write_csv(Path("out.csv"), dict(open_sheet(source(columns)).cells.items()))
    assert Path("out.csv").read_text(encoding="utf-8-sig").splitlines()[1:] == [
        "1234567890123456789,18446744073709551615,0xff00,Malmö,0xfe,1.5",
        ",1,,New York,flat,",
        "7,,0x0012,,0xfe,2.25",
    ]


def test_sparks_timestamps_do_not_wrap():
    ends = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 2, 1, 9, 30)]
    path = as_parquet({"ends": ends}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert open_sheet(path).cells.ends.tolist() == ends


@pytest.mark.parametrize("head_only", [False, True])
@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.Index([4, 9]), ["key", "y"]),
        (pd.Index(["a", "b"], name="key"), ["key", "y"]),
        (pd.Index(["a", "b"], name="shop"), ["shop", "key", "y"]),
        (pd.MultiIndex.from_tuples([(1, "a"), (2, "b")], names=["n", "key"]), ["n", "key", "y"]),
    ],
)
def test_a_named_index_is_a_column_once(index, columns, head_only):
    pd.DataFrame({"key": ["a", "b"], "y": [1.5, 2]}, index).to_parquet("t.parquet")
    assert list(open_sheet(Path("t.parquet"), head_only=head_only).cells) == columns


def test_an_index_that_only_shares_a_columns_name_is_kept():
    pd.DataFrame({"key": ["a", "b"]}, pd.Index(["c", "d"], name="key")).to_parquet("t.parquet")
    assert grid(open_sheet(Path("t.parquet"))) == [["key_2", "key"], ["c", "a"], ["d", "b"]]


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (pa.array, {}),
        (pa.array, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (lambda cells: pa.array(cells).dictionary_encode(), {}),
        (lambda cells: [[cell] for cell in cells], {}),
        (lambda cells: [{"text": cell} for cell in cells], {}),
    ],
)
def test_a_parquet_file_is_measured_as_it_unpacks(shape, options, monkeypatch):
    monkeypatch.setattr(containers, "MAX_BYTES", 100_000)
    monkeypatch.setattr(containers, "BATCH_BYTES", 10_000)
    assert len(open_sheet(as_parquet({"a.b": shape(["terms"] * 2000)}, **options)).cells) == 2000
    monkeypatch.delattr(parquet.ParquetFile, "read")
    with pytest.raises(InputError, match="limit"):
        open_sheet(as_parquet({"a.b": shape(["terms" * 100] * 2000)}, **options))


@pytest.mark.parametrize("short", ["1,2,3\n", "\n"])
def test_padding_has_a_limit(read, monkeypatch, short):
    monkeypatch.setattr("rowfit.table.layout.rows.MAX_PADDING", 10_000)
    monkeypatch.setattr(containers, "HEAD_CHARACTERS", 101)
    header, full = ",".join(f"c{j}" for j in range(100)) + "\n", "7," * 99 + "7\n"
    nearly_full = "7," * 79 + "7\n"  # However many these are, they cost no more than their text.
    assert len(read(header + full * 200 + nearly_full * 1000 + short * 50).cells) >= 1200
    with pytest.raises(InputError, match=r"limit of .* blanks .* 100 columns"):
        read(header + full * 200 + short * 1000)


@pytest.mark.parametrize("ending", ["", "Bern,4\n"])
def test_a_very_long_cell_is_read(read, ending):
    long, usual = "word, " * 50_000, csv.field_size_limit()
    assert grid(read(f'{HEADER}"{long}",1,2\n{BODY}{ending}'))[1] == [long, "1", "2"]
    assert csv.field_size_limit() == usual


def test_each_row_knows_its_line(read):
    text = f'Homes\n\n{HEADER}"a\nb",1,2\n\n# checked\n{BODY}Total,18,73.5\n'
    assert read(text).lines.tolist() == [4, 8, 9, 10, 11]


def test_a_gz_of_many_members_is_refused_before_any_is_kept(read, monkeypatch):
    monkeypatch.setattr(containers, "MAX_BYTES", 100_000)
    monkeypatch.delattr(containers, "read_text")
    with pytest.raises(InputError, match="limit"):
        read(gzip.compress((HEADER + BODY * 1000).encode()) * 9)


def test_name_key():
    assert name_key(" Sale_Price") == name_key("sale-price") == name_key("ＳＡＬＥ price")
    assert name_key("cafe\u0301") == name_key("café") != name_key("cafe")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(), st.text('ab ,;\t"\né가', max_size=8)), min_size=1),
    st.sampled_from(",;\t"),
)
@example([(0, " "), (0, "; ")], ";")
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator):
    rows = [["n", "text"], *([str(n), text] for n, text in rows)]
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(out.getvalue().encode())
    assert grid(open_sheet(path)) == rows


def test_importing_stays_light():
    code = "import sys, rowfit.table; print({'scipy', 'matplotlib', 'tensorflow'} & {*sys.modules})"
    root = Path(__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"set()"


@pytest.mark.skipif(not SHARED.is_dir(), reason="the published files are not here")
@pytest.mark.parametrize(
    ("name", "encoding", "target", "n_rows", "mean"),
    [
        ("ex1data1.txt", "utf-8", "column_2", 97, 5.8391),
        ("ex1data2.txt", "utf-8", "column_3", 47, 340_412.66),
        ("california_housing_train.csv", "utf-8", "median_house_value", 17_000, 207_300.912),
        ("california_korean.csv", "cp949", "중간_주택_가격", 17_000, 207_300.912),
        ("SeoulBikeData.csv", "cp1252", "Rented Bike Count", 8760, 704.602),
        ("auto-mpg.csv", "utf-8", "horsepower", 398, 104.4694),
        ("boston_house_prices.csv", "utf-8", "MEDV", 506, 22.5328),
        ("Advertising.csv", "utf-8", "Sales", 200, 14.0225),
        ("financial_sample.csv", "utf-8", "Profit", 700, 24_133.860),
        ("Folds5x2_pp.xlsx", "utf-8", "PE", 9568, 454.365),
    ],
)
def test_published_files(name, encoding, target, n_rows, mean):
    sheet = open_sheet(SHARED / name, encoding)
    frame = pd.DataFrame(Table.infer(sheet, Reading()).values)
    assert len(frame) == n_rows
    assert frame[target].mean() == pytest.approx(mean, rel=1e-5)
    if name == "SeoulBikeData.csv":
        assert pd.to_datetime(frame["Date"][0], unit="D").date() == date(2017, 12, 1)
    if name == "financial_sample.csv":
        assert set(pd.to_datetime(frame["Date"], unit="D").dt.day) == {1}
        assert "None" in set(frame["Discount Band"])
        assert frame["Discounts"][0] == 0
