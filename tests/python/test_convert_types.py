"""The types that `convert` gives to columns."""

import datetime
import decimal
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stoker
from conversions import PLAIN, table_text
from stoker.cli import main
from stoker.convert import convert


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


def test_several_files_share_their_types_by_name(save, output):
    first = save("a,b\n1,2\n", "first.csv")
    convert([first, save("b\ta\nx\t0.5\n", "second.tsv")], output)
    assert pq.ParquetFile(output).read().to_pydict() == {"a": [1.0, 0.5], "b": ["2", "x"]}
    with pytest.raises(stoker.DataError, match=r"different columns.*'b', 'c'"):
        convert([first, save("a,c\n1,2\n")], output, overwrite=True)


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
