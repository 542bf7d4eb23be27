"""Tables, against Python's csv module and pandas."""

import csv
import io
import random

import pandas as pd
import pytest

import tahr


def test_cells_are_those_of_the_csv_module(tmp_path):
    draw = random.Random(1)
    pieces = ["a", "bc", "7", " ", ",", ";", "\t", "|", '"', '""', "\n", "\r\n", "é", "#", "\\"]
    for _ in range(300):
        separator = draw.choice(",;\t|")
        rows = [
            ["".join(draw.choices(pieces, k=draw.randrange(6))) for _ in range(3)] for _ in range(draw.randint(1, 6))
        ]
        for row in rows:
            row[2] += "x"
        rows[0][0] += "x"
        text = io.StringIO(newline="")
        quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=draw.choice(["\n", "\r\n"]))
        writer.writerows([["text", "other", "label"], *rows])
        (tmp_path / "t.csv").write_bytes(text.getvalue().encode())
        _, *records = csv.reader(io.StringIO(text.getvalue(), newline=""), delimiter=separator)
        expected = tuple([record[column].strip(" \t") for record in records] for column in (0, 2))
        options = dict(separator=separator, quotes=True, header=True, exact_labels=True, verbose=0)
        assert tahr.text.read_labelled_text(tmp_path / "t.csv", **options) == expected, text.getvalue()


@pytest.mark.parametrize("options", [{}, {"index": False}, {"sep": "\t"}, {"sep": ";", "encoding": "utf-8-sig"}])
def test_what_pandas_writes_is_read(options, tmp_path, capfd):
    frame = pd.DataFrame(
        {"review": ['a "fine" film, really', "two\nlines; long", "so bad"], "mood": ["up", "up", "down"]}
    )
    frame.to_csv(tmp_path / "t.csv", **options)
    assert tahr.text.read_labelled_text(tmp_path / "t.csv") == (list(frame.review), list(frame.mood))
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("Read 3 rows and 2 columns of ") and "review, mood (header on line 1" in line


def test_options_are_checked(tmp_path):
    with pytest.raises(TypeError, match="'header'"):
        tahr.text.read_labelled_text(tmp_path, header=0)
    with pytest.raises(TypeError, match="'sep'"):
        tahr.text.read_labelled_text(tmp_path, sep=";")
