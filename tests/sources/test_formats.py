"""Workbooks, JSON Lines, standard input, durations, totals and weights."""

import datetime
import gzip
import io
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import asyncsim as sim
from asyncsim.tables import read_table

pytestmark = [
    pytest.mark.usefixtures("workplace"),
    pytest.mark.filterwarnings("ignore::asyncsim.AsyncsimWarning"),
]
VALUES = [987, 1.004, None, -2.5e-12, 1 / 8]
ROWS = [["city", "ms"], *([city, value] for city, value in zip("ABCDE", VALUES, strict=True))]
CLEAN = sim.Empirical(VALUES).fingerprint()
RUN = ("--protocol", "histogram", "--players", 2000, "--bits", 3, "--seed", 1)


def book(**sheets):
    made = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    made.save("book.xlsx")
    return "book.xlsx"


def written(content):
    Path("data").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "data"


BOOKS = {
    "clean": {"Data": ROWS},
    "titles": {"Data": [[], ["Latency\nreport"], ["Made", datetime.date(2024, 1, 2)], [], *ROWS]},
    "moved right": {"Data": [[None, None, *row] for row in ROWS]},
    "empty rows": {"Data": [*ROWS[:3], [], [], *ROWS[3:], [None, ""]]},
    "one column": {"Data": [row[1:] for row in ROWS]},
    "numbers as text": {"Data": [*ROWS[:3], ["C", "n/a"], ["D", " -2.5E-12"], ["E", "0.125"]]},
    "text with a decimal comma": {"Data": [*ROWS[:5], ["E", "0,125"]]},
    "dates": {"Data": [["day", "ms"], *([datetime.date(2024, 1, 2), v] for v in VALUES)]},
    "notes first": {"Notes": [["Read me"], ["Times are in ms"]], "Data": ROWS},
}


@pytest.mark.parametrize("column", [None, "MS"])
@pytest.mark.parametrize("form", BOOKS)
def test_a_workbook_gives_the_clean_values(form, column):
    assert sim.Empirical.from_file(book(**BOOKS[form]), column).fingerprint() == CLEAN


def test_a_doubtful_workbook_names_the_sheet_and_row():
    path = book(May=[["ms"], [1], [2], [None], ["oops"]], June=ROWS, Other=[["kg"], [1], [2]])
    with pytest.raises(sim.InputError, match=r"--sheet.*'May', 'June'"):
        sim.Empirical.from_file(path, "ms")
    with pytest.raises(sim.InputError, match="sheet 'May', line 5: 'oops'"):
        sim.Empirical.from_file(path, sheet="may")
    assert sim.Empirical.from_file(path, sheet=3).fingerprint() == CLEAN
    assert sim.Empirical.from_file(path, "kg").used == 2


LINES = "".join(json.dumps({"id": i, "ms": value}) + "\n" for i, value in enumerate(VALUES))
JSON = {
    "clean": LINES,
    "windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "cr": LINES.replace("\n", "\r"),
    "gzip": gzip.compress(LINES.encode(), mtime=0),
    "python's nan": LINES.replace("null", "NaN"),
    "absent key": LINES.replace(', "ms": null', ""),
    "some as text": LINES.replace("null", '"NA"').replace("987", '"987"'),
    "nested": LINES.replace('"ms":', '"timing": {"ms":').replace("}", "}}"),
    "array": json.dumps([json.loads(line) for line in LINES.splitlines()], indent=1),
    "array of numbers": json.dumps(VALUES),
    "with python's nan": json.dumps(VALUES, indent=1).replace("null", "NaN"),
    "opened on the first line": '{"ms": [\n' + json.dumps(VALUES)[1:] + "}",
    "array of rows": json.dumps([[value] for value in VALUES]),
    "object of arrays": json.dumps({"unit": "ms", "id": [*range(len(VALUES))], "ms": VALUES}),
    "wrapped": json.dumps({"rows": [json.loads(line) for line in LINES.splitlines()]}, indent=1),
}


@pytest.mark.parametrize("form", JSON)
def test_json_gives_the_clean_values(form):
    source = sim.Empirical.from_file(written(JSON[form]))
    assert (source.fingerprint(), source.missing) == (CLEAN, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[1, 2,\n None]", "line 2 stops being JSON at 'None]'"),
        ("[1, 2, 3", "line 1 stops being JSON at its end"),
        ('{"a": [1, 2], "b": [3]}', "differ in length"),
        (pd.DataFrame({"ms": [1.5, 2, 4]}).to_json(), 'orient="records"'),
        (pd.Series([1.5, 2, 4]).to_json(indent=1), 'orient="records"'),
    ],
)
def test_json_that_is_no_table_says_why(text, cause):
    with pytest.raises(sim.InputError, match=cause):
        sim.Empirical.from_file(written(text))


def test_wrapped_rows_keep_their_names():
    assert sim.Empirical.from_file(written(JSON["wrapped"]), "ms").fingerprint() == CLEAN


def test_standard_input_takes_every_format(monkeypatch):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0])
    np.save(array := io.BytesIO(), frame["ms"])
    contents = [frame.to_csv().encode(), frame.to_parquet(), array.getvalue(), JSON["gzip"]]
    for content in (*contents, Path(book(Data=ROWS)).read_bytes()):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert sim.Empirical.from_file("-").fingerprint() == CLEAN


def test_a_device_log_takes_every_format(monkeypatch):
    pairs = [(2, "010"), (0, "001"), (1, None), (3, "110")]
    settings = {"protocol": "histogram", "players": 4, "bits": 3, "seed": 1}
    lines = "\n".join(json.dumps({"device": i, "bits": bits}) for i, bits in pairs)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"2,010\n0,001\n3,110\n")))
    for log in (written(lines), book(Log=[["Log"], [], ["Device", "Bits"], *pairs]), "-"):
        found = sim.import_log(log, **settings)
        assert found.digest() == sim.import_log(pairs, **settings).digest()


def test_durations_are_seconds():
    spans = [datetime.timedelta(seconds=1.5), None, datetime.timedelta(days=2, seconds=3)]
    pl.DataFrame({"id": [1, 2, 3], "wait": spans}).write_parquet("a.parquet")
    np.save("a.npy", np.array(spans, "m8[ms]"))
    given = [spans, pd.Series(spans), pl.Series(spans), list(pd.Series(spans))]
    given.append([span and np.timedelta64(span) for span in spans])
    files = ["a.parquet", "a.npy", book(Data=[["wait"], *([span] for span in spans)])]
    for source in (*map(sim.Empirical, given), *map(sim.Empirical.from_file, files)):
        assert (source.values.tolist(), source.missing) == ([1.5, 172803], 1)
        assert any("read as seconds" in note for note in source.warnings(1))
    with pytest.raises(sim.InputError, match="mixes durations"):
        sim.Empirical([*spans, 4])


def test_values_that_floats_would_merge_are_refused():
    stamps = 1790 * 10**15 + np.arange(1000)
    for values in (stamps, [*stamps.tolist(), None], stamps / 1e9):
        with pytest.raises(sim.InputError, match="subtract the smallest"):
            sim.Empirical(values)
    assert "1790000000 to 1790000999" in sim.Empirical(stamps - stamps[0] + 1.79e9).warnings(1)[0]


@pytest.mark.parametrize(
    ("content", "line", "rows", "kept"),
    [
        ("k;ms\na;10\nb;20\nc;30\nSumme;60\n", 5, 1, 3),
        ("k,ms\na,10\nb,20\nc,30\n,60\n,\n\n", 5, 1, 3),
        ("k,ms\na,10\nb,20\nTotal,30\nMean,15\n", 4, 2, 2),
        ("ms\n10.1\n20.2\n20.3\n\n50.5\n", 6, 1, 3),
        ("k,ms\n" + "a,2\nb,3\n" * 4 + "Somme,20\nMoyenne,2.5\n", 10, 2, 8),
    ],
)
def test_a_total_stops_the_reading_until_it_is_kept_or_dropped(content, line, rows, kept):
    with pytest.raises(sim.InputError, match=f"line {line}.*--skip-footer {rows}"):
        sim.Empirical.from_file(written(content))
    assert sim.Empirical.from_file("data", skip_footer=rows).used == kept
    assert sim.Empirical.from_file("data", skip_footer=0).used == kept + rows


@pytest.mark.parametrize("values", [[1, 0, 2, 3], [2**k for k in range(20)], [1, -1, 2, -2, 0]])
def test_values_that_are_no_total(values):
    assert sim.Empirical.from_file(written("\n".join(map(str, values)))).used == len(values)


def test_counts_are_repeated_rows():
    values, counts = [900, 10, 500, 7, -5, 10], [10, 600, 90, 0, 3, 300]
    weighted = sim.Empirical(values, weights=counts, range=(0, 800))
    repeated = sim.Empirical(np.repeat(values, counts), range=(0, 800))
    runs = [
        sim.Scenario(sim.protocol("histogram"), s, 5000, 4, 1).run("batch")
        for s in (weighted, repeated)
    ]
    assert runs[0].transcript.digest() == runs[1].transcript.digest()
    assert runs[0].losses == pytest.approx(runs[1].losses, nan_ok=True)
    levels = np.arange(1004) / 1003
    assert weighted.quantile(levels).tolist() == repeated.quantile(levels).tolist()
    assert weighted.cdf(values).tolist() == repeated.cdf(values).tolist()
    assert (weighted.size, weighted.clipped_shares) == (1003, repeated.clipped_shares)
    others = [sim.Empirical([1, 2], weights=w).fingerprint() for w in (None, [1, 1], [1, 2])]
    assert others[0] == others[1] != others[2]


@pytest.mark.parametrize("scale", [1e-300, 0.1, 10**12, 1e300])
def test_weights_of_any_size_are_drawn_in_proportion(scale):
    source = sim.Empirical([0, 1, 2], weights=np.array([1, 2, 5]) * scale)
    samples = source.draw(np.arange(1, 2**13, 2, dtype=np.uint64) << 51)
    assert np.unique(samples, return_counts=True)[1].tolist() == [512, 1024, 2560]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "1 weights for 2"),
        ([1, -1], "row 2.*negative"),
        ([None, 1], "row 1"),
        ([0, 0], "weight 0"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(sim.InputError, match=message):
        sim.Empirical([1, 2], weights=weights)


def test_the_values_are_the_column_that_is_not_the_weights():
    path = written("count,value\n900,10\n90,500\n10,900\n")
    assert list(read_table(path, [None, "count"]).columns) == ["value", "count"]
    assert sim.Empirical.from_file(path, weights="count").quantile(0.5) == 10
    with pytest.raises(sim.InputError, match="both"):
        sim.Empirical.from_file(path, 1, weights="count")


def test_every_command_takes_weights_and_tells_of_the_rows(cli):
    data = (
        "--data",
        written("ms,n\n10,900\n,4\n500,90\n900,10\n"),
        "--weights",
        "n",
        "--range",
        0,
        800,
    )
    few = ("--repeats", 2, "--workers", 1)
    target = ("--metric", "wasserstein", "--target", 80, "--workers", 1)
    for command in (
        ("run", *data, *RUN, "--transcript", "t.asim"),
        ("compare", *data, *RUN, *few),
        ("sweep", *data, *RUN, *few),
        ("plan", *data, *RUN[:2], *RUN[4:], *target),
        ("inspect", "t.asim"),
        ("replay", "t.asim"),
        ("report", "t.asim"),
    ):
        with warnings.catch_warnings(record=True, action="always") as caught:
            outcome = cli(*command)
        assert outcome.status == 0, outcome.err
        told = " ".join(str(warning.message) for warning in caught)
        told += Path("t.html").read_text() if command[0] == "report" else ""
        assert "missing in 1 of 4 rows" in told
        assert "clipped 1 of 3 values (1% by weight)" in told
        assert "outnumber the 1,000 rows" in told or command[0] == "plan"
