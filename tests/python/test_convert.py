import bz2
import csv
import datetime
import decimal
import gzip
import io
import lzma
import os
import re
import shlex
import signal
import subprocess
import sys
from unittest import mock

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from stoker.cli import main
from stoker.convert import _blocks, _output, convert

PLAIN = "id,name,price\n1,Zoë,1.5\n2,Bob,\n3,,-2.25\n"
COLUMNS = {"id": [1, 2, 3], "name": ["Zoë", "Bob", None], "price": [1.5, None, -2.25]}


@pytest.fixture
def save(tmp_path):
    def save_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save_file


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.parquet"


@pytest.fixture
def converted(save, output):
    def convert_content(content, name="table.csv", **options):
        convert(save(content, name), output, overwrite=True, **options)
        return pq.ParquetFile(output).read()

    return convert_content


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_blocks, "BLOCK_CHARACTERS", 64)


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


@pytest.mark.parametrize(
    ("usual", "last", "kind", "value"),
    [
        ("1", "-7", "int64", -7),
        ("1", "2.5", "double", 2.5),
        ("1", "1e-05", "double", 1e-5),
        ("1", "NaN", "int64", None),
        ("1", str(2**64 - 1), "uint64", 2**64 - 1),
        ("", "3", "int64", 3),
        ("", "", "null", None),
        ("true", "FALSE", "bool", False),
        ("2024-01-02", "2024-02-29", "date32[day]", datetime.date(2024, 2, 29)),
        ("2024-01-02", "2024-01-02 03:04", "timestamp[us]", datetime.datetime(2024, 1, 2, 3, 4)),
    ],
)
def test_the_last_row_has_a_say_in_the_type(converted, small_blocks, usual, last, kind, value):
    column = converted("id,x\n" + f"1,{usual}\n" * 50 + f"1,{last}\n")["x"]
    assert (str(column.type), len(column), column[-1].as_py()) == (kind, 51, value)


@pytest.mark.parametrize(
    ("usual", "last"),
    [
        *(("12716184", id) for id in ("68fd1e64", "00001234", "12345e67", "0x10", "+4930123456")),
        ("1", str(2**64)),
        ("-1", str(2**63)),
        ("0.5", str(2**53 + 1)),
        ("0.5", "1e999"),
        ("1", "true"),
        ("NA", "DE"),
        ("10.100.200.123", "10.100.200.124"),
        ("2024-01-02", "2024-02-30"),
        ("01/02/2024", "03/04/2024"),
    ],
)
def test_what_a_number_would_change_stays_text(converted, small_blocks, usual, last):
    table = converted("id,x\n" + f"1,{usual}\n" * 30 + f"1,{last}\n")
    assert table["x"].to_pylist() == [usual] * 30 + [last]


def table_text(separator, **columns):
    content = io.StringIO()
    rows = zip(*(values.split() for values in columns.values()), strict=True)
    csv.writer(content, delimiter=separator).writerows([columns, *rows])
    return content.getvalue()


@pytest.mark.parametrize(
    ("separator", "ids", "score", "decimal", "numbers"),
    [
        (",", "3,17 5 2,10", "1.250", "comma", [3.17, 5, 2.1]),
        ("\t", "8,20 8,2 8,2", "1.250", "comma", [8.2] * 3),
        ("\t", "101,205,330 417 120,999", "1.250", "point", [101205330, 417, 120999]),
        (",", "3,17 5 2,1", "0.5", "comma", [3.17, 5, 2.1]),
        (";", "3,17 5 2,10", "0.5", "comma", [3.17, 5, 2.1]),
    ],
)
def test_lists_of_ids_stay_text(save, output, converted, separator, ids, score, decimal, numbers):
    content = table_text(separator, ids=ids, score=f"{score} " * 3)
    (note,) = convert(save(content), output).notes
    assert re.match(f"ids is text .*'{ids.split()[0]}'.*line 2.*--decimal {decimal}", note)
    assert pq.read_table(output).to_pydict() == {"ids": ids.split(), "score": [float(score)] * 3}
    assert converted(content, decimal=decimal)["ids"].to_pylist() == numbers


@pytest.mark.parametrize(("separator", "ids"), [(",", "3,17 5"), ("\t", "3,17 5"), (";", "2,10 5")])
@pytest.mark.parametrize("score", ["1.250", "1,250"])
def test_what_could_be_a_list_rescales_no_other_column(converted, separator, ids, score):
    with pytest.raises(stoker.DataError, match=f"line 2: '{score}' in column 'score'.*--decimal"):
        converted(table_text(separator, ids=ids, score=f"{score} {score}"))


@pytest.mark.parametrize(
    ("separator", "texts", "other", "numbers", "other_number"),
    [
        (";", "1,5 2", "1.250", [1.5, 2], 1250),
        (";", "2,50 2", "7", [2.5, 2], 7),
        ("\t", "1,5 2,25", "7", [1.5, 2.25], 7),
        (",", "1,50 2,25", "7", [1.5, 2.25], 7),
        (",", "2,50 2 2,05", "1.250", [2.5, 2, 2.05], 1250),
        ("\t", "101,205,330 1,200", "7", [101205330, 1200], 7),
        ("\t", "101,205,330 120,000", "7", [101205330, 120000], 7),
        (",", "120,500 135,250", "0.5", [120500, 135250], 0.5),
        ("\t", "1,5 1.234", "1.250", [1.5, 1234], 1250),
        (",", "0.5 1,234.5", "7", [0.5, 1234.5], 7),
        (",", "1,234.5 7", "1.250", [1234.5, 7], 1.25),
    ],
)
def test_numbers_with_commas_are_named(
    save, output, converted, small_blocks, separator, texts, other, numbers, other_number
):
    texts, numbers = texts.split()[:1] * 20 + texts.split(), numbers[:1] * 20 + numbers
    content = table_text(separator, x=" ".join(texts), y=f"{other} " * len(texts))
    (note,) = convert(save(content), output).notes
    assert re.search("comma.* in x.*--types x=string", note)
    assert pq.read_table(output).to_pydict() == {"x": numbers, "y": [other_number] * len(texts)}
    assert converted(content, types={"*": "string"})["x"].to_pylist() == texts


def test_given_types(converted):
    types = {"c2": "string", "c*": "hex32", "n": "int8", "x": "float32"}
    table = converted("n;x;c1;c2\n007;0,5;12345e67;1\n2.0;;0xFFffffff;2\n", types=types)
    assert table.schema.types == [pa.int8(), pa.float32(), pa.uint32(), pa.string()]
    assert table.to_pydict() == {
        "n": [7, 2],
        "x": [0.5, None],
        "c1": [0x12345E67, 2**32 - 1],
        "c2": ["1", "2"],
    }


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


ROWS = 'a,b\n1,"two\nlines"\n\n' + "1,x\n" * 40  # The next line is 45.


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (ROWS + "1\n", {}, r"line 45: 1 field\(s\), where 2"),
        (ROWS + "1,2,3\n", {}, "line 45: 3 field.* in quotes"),
        (ROWS + '1,"open\n2,x\n', {}, "line 45: a quoted field"),
        (ROWS + '1,"x" y\n', {}, "line 45: .*--no-quotes"),
        (ROWS + "a,b\n", {}, "line 45: the header appears again"),
        (ROWS.encode() + b"1,\xe9\n", {}, "line 45: byte 0xe9 .*--encoding"),
        (ROWS + "300,x\n", {"types": {"a": "int8"}}, "line 45: '300' in column 'a'"),
        ("a,b\n1,2\n3,300\n", {"types": {"*": "int8"}}, "line 3: '300' in column 'b'"),
        (ROWS + "0x10,x\n", {"types": {"a": "int64"}}, "line 45: '0x10'"),
        (ROWS + "1.000,x\n", {"types": {"a": "int64"}}, "line 45: '1.000'.*--decimal"),
        (ROWS + "1e50,x\n", {"types": {"a": "float32"}}, "line 45: '1e50'"),
        (ROWS + "123456789,x\n", {"types": {"a": "hex32"}}, "line 45: '123456789'"),
        (ROWS + '"1,234",x\n', {}, "line 45: '1,234'.*--decimal"),
        ("a\tb\n1\t234\n2\t1.234\n", {}, "line 3: '1.234'.*--decimal"),
        ("a;b\n1;1.234\n", {}, "line 2: '1.234'.*--decimal"),
        ("1,5;2,5\n3,5;4,5\n", {}, "line 1: .*--separator semicolon"),
        ("Ann,Oslo\nBob,Rome\n", {}, "line 1: .*--no-header"),
        ("land,2020,2021\nPeru,5,6\n", {}, "line 1: .*--no-header"),
        ("Sales,,\n4,5,6\n7,8,9\n", {}, "line 1: .*--skip-rows 1"),
        ("Sales\n4,5,6\n7,8,9\n", {}, "line 1: .*--skip-rows"),
        ("a,b\nkg,m\n1,2\n3,4\n", {}, "line 2: .*second header"),
        (PLAIN, {"names": ["a"]}, "line 1: 3 field.* 1 name"),
        (ROWS + "1,\0\n", {}, "line 45: a zero byte"),
        (ROWS + "Total,41\n", {}, "line 45: .*row of totals"),
        (ROWS, {"types": {"b": "null"}}, "line 2: .* does not fit null"),
        (b"PK\x03\x04", {}, "is a ZIP"),
        ("\n", {}, "is empty"),
    ],
    ids=lambda value: "" if isinstance(value, bytes | dict) else value[-24:],
)
def test_faults_name_their_place(converted, small_blocks, tmp_path, content, options, message):
    with pytest.raises(stoker.DataError, match=f"table.csv,? {message}"):
        converted(content, **options)
    assert os.listdir(tmp_path) == ["table.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"prize": "int8"}}, "nearest are 'price'"),
        ({"types": {"id": "long"}}, "'long' is not a type"),
        ({"encoding": "ansi-ish"}, "not an encoding"),
        ({"separator": "::"}, "one ASCII character"),
        ({"names": ["a", "a", "b"]}, "must differ"),
    ],
)
def test_wrong_options(converted, options, message):
    with pytest.raises(ValueError, match=message):
        converted(PLAIN, **options)


def test_several_files_share_their_types_by_name(save, output):
    first = save("a,b\n1,2\n", "first.csv")
    convert([first, save("b\ta\nx\t0.5\n", "second.tsv")], output)
    assert pq.ParquetFile(output).read().to_pydict() == {"a": [1.0, 0.5], "b": ["2", "x"]}
    with pytest.raises(stoker.DataError, match=r"different columns.*'b', 'c'"):
        convert([first, save("a,c\n1,2\n")], output, overwrite=True)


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


@pytest.mark.parametrize(("kind", "limit"), [("float32", 2**24), ("float64", 2**53)])
def test_a_float_does_not_round_an_integer(converted, write, kind, limit):
    like = write({"x": pa.array([0], kind)})
    exact = converted(f"x\n{limit + 2}\n{limit}.25\n", like=like)
    assert exact["x"].to_pylist() == [limit + 2, limit]
    with pytest.raises(stoker.DataError, match=f"line 3: '-{limit + 1}' .* does not fit {kind}"):
        converted(f"x\n0.1\n-{limit + 1}\n", like=like)


def test_an_empty_column_merges_with_any_type(save, tmp_path):
    (folder := tmp_path / "days").mkdir()
    for day, row in enumerate(["0,,", f"1,{2**53 + 1},a", r"2,NA,\N"]):
        convert(save(f"day,id,word\n{row}\n"), folder / f"{day}.parquet")
    assert stoker.Dataset(folder).schema == {"day": "int64", "id": "int64", "word": "string"}
    features = stoker.Column("id", fill=-1), stoker.Length("word")
    ids, lengths = stoker.Loader(folder, 3, features).peek()
    assert (ids.tolist(), lengths.tolist()) == ([-1, 2**53 + 1, -1], [0, 1, 0])


def test_like_takes_the_types_of_another_writer(converted, write):
    noon = datetime.datetime(2024, 1, 2, 12, tzinfo=datetime.timezone.utc)
    expected = pa.table(
        {
            "zip": pa.array(["10115"], pa.large_string()),
            "n": pa.array([7], pa.int16()),
            "x": pa.array([2], pa.float32()),
            "price": pa.array([decimal.Decimal("1.50")], pa.decimal128(5, 2)),
            "at": pa.array([noon], pa.timestamp("ms", "Europe/Oslo")),
            "raw": [b"NA"],
            "empty": pa.nulls(1, pa.bool_()),
            "kind": ["1"],
            "new": [3],
        }
    )
    other = {name: expected[name] for name in expected.column_names}
    other |= {"kind": expected["kind"].dictionary_encode(), "new": [None], "__index_level_0__": [4]}
    content = "n;ZIP;x;price;at;raw;empty;kind;new;\n7;10115;2;1,5;2024-01-02T12:00Z;NA;;1;3;\n"
    assert converted(content, like=write(other)).equals(expected)
    assert converted(content, like=write(other), types={"n": "int8"})["n"].type == pa.int8()


def test_like_repeats_a_conversion(save, output, tmp_path):
    first = tmp_path / "first.parquet"
    convert(save("1,68fd1e64\n"), first, names=["n", "id"], types={"n": "int8", "id": "hex32"})
    assert main(["convert", str(save("2,12345678\n")), str(output), "--like", str(first)]) == 0
    assert pq.read_schema(output).equals(pq.read_schema(first), check_metadata=True)
    assert pq.ParquetFile(output).read().to_pydict() == {"n": [2], "id": [0x12345678]}


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        (pa.int8(), "a,b\n1,300\n", "line 2: '300' in column 'b' does not fit int8"),
        (pa.int64(), "a,b\n1,2.5\n", "'2.5' .* does not fit int64"),
        (pa.decimal128(4, 1), "a,b\n1,0.25\n", "'0.25' .* does not fit decimal"),
        (pa.decimal128(4, 1), "a,b\n1,1234.5\n", "'1234.5' .* does not fit decimal"),
        (pa.timestamp("ms"), "a,b\n1,2024-01-02 03:04:05.0001\n", "does not fit timestamp"),
        (pa.list_(pa.int8()), "a,b\n1,2\n", "cannot be read from text.*--types b=string"),
        (pa.int8(), "a,c\n1,2\n", r"only \S+parquet has 'b', and only \S+csv has 'c'"),
        (pa.int8(), "a,b,\n1,2,3\n", r"only \S+csv has 'column_3'"),
    ],
)
def test_what_is_not_like_the_other_file(converted, write, kind, content, message):
    with pytest.raises(stoker.DataError, match=message):
        converted(content, like=write({"a": [1], "b": pa.nulls(1, kind)}), header=True)


def test_like_needs_parquet(converted, save):
    with pytest.raises(stoker.DataError, match=r"other\.csv is not a whole Parquet file"):
        converted(PLAIN, like=save(PLAIN, "other.csv"))


@pytest.mark.parametrize("name", ["-x", "it's $(a b)", "a=b,c", "x*[1]", "red\x1b[31m", r"a\,b"])
def test_a_suggested_option_runs_as_printed(save, output, capsys, name):
    source = save(table_text(";", **{name: "1,5 2", "x1": "1 2"}), "a\nb.csv")
    command = ["convert", str(source), str(output), "--overwrite", "--separator=;"]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert all(map(str.isprintable, printed.splitlines()))
    script = "printf '%s\\n' " + printed.split("pass ")[1]
    options = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
    assert main([*command, *options]) == 0
    assert pq.ParquetFile(output).read().to_pydict() == {name: ["1,5", "2"], "x1": [1, 2]}
    assert main([*command, "--types=x1=date"]) == 1
    assert "/a\\012b.csv', line 2" in capsys.readouterr().err


def test_a_suggested_pattern_is_no_option(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    os.mkdir("-a b")
    assert main(["convert", "./-a b", "out.parquet"]) == 1
    assert shlex.split(capsys.readouterr().err)[-1] == "./-a b/*.csv"


def test_row_groups_are_bounded_and_load(save, output, small_blocks, monkeypatch):
    monkeypatch.setattr(_output, "ROW_GROUP_BYTES", 800)
    convert(save("user.id\n" + "".join(f"{i}\n" for i in range(500))), output)
    assert 5 <= pq.read_metadata(output).num_row_groups <= 8
    assert stoker.Loader(output, 500, "user.id").peek().tolist() == list(range(500))


def test_calls_to_arrow_do_not_grow_with_the_columns(converted, monkeypatch):
    columns = [("1.5", "2"), ("3", ""), ("x", "y"), ("true", "NA"), ("2024-01-02", ""), ("1", "01")]
    expected = [[1.5, 2], [3, None], ["x", "y"], [True, None]]
    expected += [[datetime.date(2024, 1, 2), None], ["1", "01"]]
    search = mock.Mock(wraps=pc.match_substring_regex)
    monkeypatch.setattr(pc, "match_substring_regex", search)
    calls = []
    for copies in (1, 500):
        content = "\n".join(",".join(row * copies) for row in zip(*columns, strict=True))
        assert list(converted(content, header=False).to_pydict().values()) == expected * copies
        calls.append(search.call_count)
        search.reset_mock()
    assert calls[0] == calls[1]


def test_raw_criteo_logs(public_data, output):
    path = public_data / "criteo" / "terabyte_day_11_first_3k_rows.tsv"
    with path.open() as file:
        rows = list(csv.reader(file, delimiter="\t"))

    convert(path, output)
    assert [list(row.values()) for row in pq.ParquetFile(output).read().to_pylist()] == [
        [int(field) if field else None for field in row[:14]] + [id or None for id in row[14:]]
        for row in rows
    ]

    ids = [f"C{i}" for i in range(1, 27)]
    names = ["label", *(f"I{i}" for i in range(1, 14)), *ids]
    convert(path, output, names=names, types={"*": "int32", "C*": "hex32"}, overwrite=True)
    batch = stoker.Loader(output, len(rows), stoker.Stack(ids, fill=0)).peek()
    assert batch.tolist() == [[int(id or "0", 16) for id in row[14:]] for row in rows]


def test_the_command_says_what_it_found(save, output, capsys):
    source = save("Sales\nid;zip;price\n1;10115;1,5\n;;\n2;01067;2\n".encode("utf-16"))
    assert main(["convert", str(source), str(output), "--types", "id=int8"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        f"wrote        {output}: 2 rows x 3 columns",
        "separator    semicolon",
        "encoding     utf-16",
        "header       line 2",
        "int8         id",
        "string       zip",
        "float64      price",
        "note         the decimal mark is a comma in price; "
        "to keep the text, pass --types price=string",
        f"note         zip is text because of '01067' ({source}, line 5)",
        "note         left out 1 empty row(s)",
    ]


def test_the_command_passes_on_its_options(save, output):
    source = save('title\n"é:1,234:-\n'.encode("cp1252"))
    options = "--separator : --encoding cp1252 --no-header --names a,b,c --skip-rows 1 --no-quotes"
    options += " --decimal comma --null - --types a=string,b=float64 --types c=bool"
    assert main(["convert", str(source), str(output), *options.split()]) == 0
    expected = pa.table({"a": ['"é'], "b": [1.234], "c": pa.nulls(1, pa.bool_())})
    assert pq.ParquetFile(output).read().equals(expected)


def test_the_command_can_insist_on_quotes(save, output):
    command = ["convert", str(save('a\tb\n1\t"x\n2\ty"\n')), str(output)]
    assert (main(command), main([*command, "--quotes"])) == (1, 0)
    assert pq.ParquetFile(output).read().to_pydict() == {"a": [1], "b": ["x\n2\ty"]}


def test_files_are_replaced_only_when_asked(save, output, capsys):
    source, other = save(PLAIN), save(PLAIN, "other.csv")
    output.write_text("precious")
    assert main(["convert", str(source), str(output)]) == 1
    assert capsys.readouterr().err == f"stoker: {output} exists; pass --overwrite to replace it\n"
    assert main(["convert", str(source), str(output), "--overwrite", "--types=name=int8"]) == 1
    assert main(["convert", str(source), str(other), "--overwrite"]) == 1
    assert (output.read_text(), other.read_bytes()) == ("precious", PLAIN.encode())
    assert main(["convert", str(source), str(output), "--overwrite"]) == 0
    assert len(stoker.Dataset(output)) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_file(save, output, tmp_path, monkeypatch, number):
    monkeypatch.setattr(pq.ParquetWriter, "write_table", lambda *_: signal.raise_signal(number))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(SystemExit) as stop:
        sys.exit(main(["convert", str(save(PLAIN)), str(output)]))
    signal.signal(signal.SIGINT, previous_handler)
    assert (stop.value.code, os.listdir(tmp_path)) == (128 + number, ["table.csv"])


def test_only_converting_needs_pyarrow(save, output):
    program = "import sys; sys.modules['pyarrow'] = None; from stoker.cli import main; exit(main())"
    command = [sys.executable, "-c", program, "convert", save(PLAIN), output]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert (
        result.stderr == "stoker: converting needs pyarrow; install it with: pip install pyarrow\n"
    )
