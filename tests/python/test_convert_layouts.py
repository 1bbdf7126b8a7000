"""How `convert` finds a file's encoding, separator, header, quoted fields and last row."""

import bz2
import csv
import gzip
import io
import lzma

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from conversions import COLUMNS, PLAIN

SPELLINGS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "excel's hint": "sep=;\r\n" + PLAIN.replace(",", ";"),
    "spaces after commas": 'id, name, price\n1, "Zoë", 1.5\n2, Bob, \n3, , -2.25\n',
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "quotes": '"id","name","price"\n"1","Zoë","1.5"\n"2","Bob",""\n"3","","-2.25"',
    "blank lines": "\n" + PLAIN.replace("\n", "\n\n") + " \n,,\n",
    "title": "Sales, by name\n\n" + PLAIN,
    "padded title": "Sales,,\n,,\n" + PLAIN,
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "padding": " id ,name,price \n1 ,Zoë,1.5 \n2,Bob,NA\n3,,\N{MINUS SIGN}2.25\n",
    **{name: ("\ufeff" + PLAIN).encode(name) for name in ("utf-8", "utf-16-be", "utf-32-le")},
    "no mark": PLAIN.encode("utf-16-le"),
}
COMPRESSED = {
    "gz": gzip.compress(PLAIN[:9].encode()) + gzip.compress(PLAIN[9:].encode()),
    "bz2": bz2.compress(PLAIN.encode("utf-16")),
    "xz": lzma.compress(PLAIN.encode()),
    "zst": pa.compress(PLAIN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("ending", COMPRESSED)
def test_the_name_gives_the_compression(converted, ending):
    assert converted(COMPRESSED[ending], f"table.{ending}").equals(pa.table(COLUMNS))
    assert converted(COMPRESSED[ending], f"DATA.CSV.{ending.upper()}").equals(pa.table(COLUMNS))
    for encoding in (None, "latin-1"):
        with pytest.raises(stoker.DataError, match=r"table\.csv.*end its name in \.gz"):
            converted(COMPRESSED[ending], encoding=encoding)
    for content in (COMPRESSED[ending][:-12], PLAIN):
        with pytest.raises(stoker.DataError, match=f"table.{ending} is damaged or cut short"):
            converted(content, f"table.{ending}")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(converted, spelling):
    assert converted(SPELLINGS[spelling]).equals(pa.table(COLUMNS))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (PLAIN.encode("cp1252"), {"encoding": "cp1252"}, COLUMNS),
        (PLAIN.encode("utf-8-sig"), {"encoding": "cp1252"}, COLUMNS),
        (PLAIN.encode("utf-16-le"), {"encoding": "utf-16-le"}, COLUMNS),
        ("a,b,c\nd,e,f\n" + PLAIN, {"skip_rows": 2}, COLUMNS),
        (PLAIN.split("\n", 1)[1], {"names": list(COLUMNS)}, COLUMNS),
        ("a,b\n1,2\n", {"names": ["x", "y"]}, {"x": [1], "y": [2]}),
        ("a   b\n1  2\n", {"separator": "space"}, {"a": [1], "b": [2]}),
        ("0,1\n0,1\n", {"header": True}, {"0": [0], "1": [1]}),
        ("a,b\n", {"header": True}, {"a": [], "b": []}),
        ("a\nb\n", {"header": False}, {"column_1": ["a", "b"]}),
        ("5,6\n7,8\n", {}, {"column_1": [5, 7], "column_2": [6, 8]}),
        ("a\n1\n\n2\n\n", {}, {"a": [1, None, 2]}),
        ("a,b\n1,x|y|z\n2,x|y|z\n", {}, {"a": [1, 2], "b": ["x|y|z"] * 2}),
        ('a\tb\n1\t"x" y\n', {"quotes": False}, {"a": [1], "b": ['"x" y']}),
        ("a,b\n1,?\n?,x\n", {"nulls": ["?"]}, {"a": [1, None], "b": [None, "x"]}),
        ("a;b\n1.234;1\n", {"decimal": "comma"}, {"a": [1234], "b": [1]}),
        ("a;b\n1.234;1\n", {"decimal": "point"}, {"a": [1.234], "b": [1]}),
        ("a;b;c\n1.234;1,234;1.000,5\n", {}, {"a": [1234], "b": [1.234], "c": [1000.5]}),
        ('a,b\n"1,234",0.5\n', {}, {"a": [1234], "b": [0.5]}),
        ("a,b\n1.234,1\n", {}, {"a": [1.234], "b": [1]}),
        ("a,a,,a_2\n1,2,3,4\n", {}, {"a": [1], "a_3": [2], "column_3": [3], "a_2": [4]}),
    ],
)
def test_layouts_and_options(converted, content, options, expected):
    assert converted(content, **options).to_pydict() == expected


IMAGES = "".join(f"img{i}.jpg,{('cat', 'dog')[i % 2]}\n" for i in range(1, 20))
PEOPLE = "".join(f"Ann{letter},{city}\n" for letter in "abcdefgh" for city in ("Oslo", "Rome"))


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        (",0", "0,0.25\n1,0.5\n"),
        (",0", "0,7\n1,0\n"),
        ("0", "0.25\n0.5\n"),
        ("Country,2022,2021,2020", "Peru,1.5,2.5,3.5\nChad,4.5,5.5,6.5\n"),
        ("Country,2022", "Peru,34\nChad,2000\nMali,22\n"),
        ("user,1,2,3", "ann,1,5,3\nbob,4,2,2\n"),
        ("sample,400,410", "a,0.5,0.25\nb,0.1,0.75\n"),
        ("img0.jpg,zebra", IMAGES),
        ("img0.jpg,sea lion", IMAGES),
        ("Bob,Paris", PEOPLE),
    ],
    ids=lambda text: text[:24],
)
def test_a_doubtful_first_row_takes_an_option(converted, first, rest):
    content = f"{first}\n{rest}"
    with pytest.raises(stoker.DataError, match=r"line 1: .* could be names or data"):
        converted(content)
    assert len(converted(content, header=False)) == content.count("\n")
    assert converted(content, header=True).column_names[-1] == first.split(",")[-1]


@pytest.mark.parametrize(
    ("first", "rest", "is_header"),
    [
        ("file,animal", IMAGES, True),
        ("person,city", PEOPLE, True),
        ("Name,City", PEOPLE, True),
        ("Species,Island", "Adelie,Dream\nGentoo,Biscoe\n" * 8, True),
        ("img0.jpg,cat", IMAGES, False),
        ("img0.jpg,0", "img1.jpg,1\nimg2.jpg,2\n", False),
        ("Heat,1995", "Up,2009\nJaws,1975\n", False),
        ("1,2,3", "4,5,6\n", False),
        ("0,0", "0.1,0.25\n", False),
        ("2024-01-02,5", "2024-01-03,5.5\n", False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_clear_first_row_needs_none(converted, first, rest, is_header):
    assert len(converted(f"{first}\n{rest}")) == rest.count("\n") + (not is_header)


def test_quoted_fields_run_across_blocks(converted, small_blocks):
    texts = [f'{i}, "so"\r\n\n' * (i % 9) + "." for i in range(40)]
    rows = "".join('{},"{}"\r\n'.format(i, text.replace('"', '""')) for i, text in enumerate(texts))
    assert converted("id,text\r\n" + rows).to_pydict() == {"id": list(range(40)), "text": texts}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", "\t,|")
@pytest.mark.parametrize("labels", ["101", "aba"])
def test_stray_quotes_do_not_swallow_rows(converted, small_blocks, labels, separator, line_end):
    texts = ['"It was great.', "Then it was dull." * 5, 'I left early."']
    rows = [("label", "text"), *zip(labels, texts, strict=True), ("1", "ok")]
    content = line_end.join(map(separator.join, rows))
    with pytest.raises(stoker.DataError, match=r"line 2: .*'It was.* 3 lines.*--no-quotes"):
        converted(content, header=True)
    assert converted(content, header=True, quotes=False)["text"].to_pylist() == [*texts, "ok"]
    assert converted(content, header=True, quotes=True)["text"][0].as_py() == content.split('"')[1]


@pytest.mark.parametrize(
    ("start", "text"),
    [("Ann,", "Main St\nSalem, MA"), ("1,", "Flat 2\n12, Main St"), ("1\t", "if x:\n\tgo()")],
)
def test_quoted_text_may_have_as_many_separators_as_a_row(converted, start, text):
    assert converted(f'a{start[-1]}b\n{start}"{text}"\n', header=True)["b"].to_pylist() == [text]


@given(
    texts=st.lists(st.text('a é",;|\t\r\n', max_size=5), min_size=1, max_size=20),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_text_comes_back_as_it_was_written(converted, small_blocks, texts, separator, quoting):
    content = io.StringIO()
    writer = csv.writer(content, delimiter=separator, quoting=quoting)
    writer.writerows([("id", "text"), *enumerate(texts)])
    table = converted(content.getvalue(), separator=separator, types={"text": "string"})
    assert table["text"].to_pylist() == [text or None for text in texts]


def test_a_row_of_totals(converted, small_blocks):
    content = "item,n\n" + "nut,1\n" * 20 + "Total,20\n" + ",\n" * 40
    assert converted(content, totals=True)["n"].to_pylist() == [1] * 20
    assert converted(content, totals=False)["n"].to_pylist() == [1] * 20 + [20]
    assert converted("item,n\nTotal,0\n", totals=True).num_rows == 0
    for rows in ("total,1,2\ntotal,3,4\n", "total,1,2\nnut,3,4\n", "nut,1,a\ntotal,2,b\n"):
        assert converted("item,n,m\n" + rows).num_rows == 2


@pytest.mark.parametrize("last", ["Total,USD,{}", ",,{}", "Total (20 items),,{}"])
def test_a_last_row_that_holds_a_sum(converted, small_blocks, last):
    content = "item,unit,n\n" + "nut,USD,1.5\n" * 20 + last
    with pytest.raises(stoker.DataError, match=r"line 22: .*row of totals"):
        converted(content.format(30))
    assert converted(content.format(31)).num_rows == 21


def test_totals_above_a_note(converted):
    with pytest.raises(stoker.DataError, match=r"line 4: .*row of totals.*the note below"):
        converted("item,n\na,10\nb,20\nTotal,30\nSource: ONS,\n")
