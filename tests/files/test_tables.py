import pytest

from searoom import UsageError
from searoom.files import read_table, tables

ROWS = [{"name": "Ann, B", "unit_price": "1"}, {"name": "Bo", "unit_price": ""}]
ITEMS = '{"name": "Ann, B", "unit_price": "1"}', '{"Name": "Bo", "unitPrice": ""}'


@pytest.fixture
def read(tmp_path):
    def read(text, columns=("name", "unit_price")):
        (path := tmp_path / "rows.txt").write_text(text)
        return read_table(path, columns)

    return read


@pytest.mark.parametrize(
    "text",
    [
        'name,unit_price\n"Ann, B",1\nBo,\n',
        "Name;Unit price (USD)\nAnn, B;1\nBo\n",
        "Prices, by name\n\nNAME\tUNIT-PRICE\nAnn, B\t1\n\t\n# A remark\nNAME\tUNIT-PRICE\nBo\t\n",
        'sep=|\nname|unit_price|\n "Ann, B" | 1 |\nBo||\n',
        ',name,unit_price\n0,"Ann, B",1\n1,Bo,\n',
        '```csv\nname,unit_price\n"Ann, B",1\nBo,\n```\n',
        "[{}, {}]".format(*ITEMS),
        "// Export\n{}\n\n{}\n".format(*ITEMS),
        '{{"name": "Export", "data": {{"rows": [{}, {}]}}}}'.format(*ITEMS),
        '{"Ann, B": {"unit_price": "1"}, "Bo": {"unit_price": ""}}',
    ],
)
def test_rows_read_the_same_however_they_were_saved(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Prices\n\na;b\n1,5;2,5\n", [{"a": "1,5", "b": "2,5"}]),
        ("a;b\n1,5,6,7;2\n", [{"a": "1,5,6,7", "b": "2"}]),
        (",a,b\n0,1,2\n", [{"a": "1", "b": "2"}]),
        ("a\nx; y\n", [{"a": "x; y"}]),
        ('{"rows": [{"a": 1}]}', [{"a": 1}]),
    ],
)
def test_a_header_is_found_with_no_columns_to_look_for(read, text, rows):
    assert read(text, ()) == rows


def test_a_row_that_holds_a_list_is_not_taken_for_an_envelope(read):
    assert read('{"name": "Ann", "pets": [{"kind": "cat"}]}') == [{"name": "Ann", "pets": [{"kind": "cat"}]}]


def test_each_row_knows_its_place(read):
    assert [row.place for row in read('Title\nname\n"a\nb"\n\nc\n')] == ["line 3", "line 6"]
    assert [row.place for row in read('"A long\ntitle"\nname\na\n')] == ["line 4"]
    assert [row.place for row in read("{}\n\n{}".format(*ITEMS))] == ["line 1", "line 3"]
    assert [row.place for row in read("[{}, {}]".format(*ITEMS))] == ["item 1", "item 2"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" \n", "is empty"),
        ("a,b\n1,2", "no row is a header.*name,unit_price"),
        ("name,Name\n1,2", 'line 1: two columns are called "name"'),
        ("name,unit_price\nAnn,1,200", "line 2: a cell is under no heading"),
        ('name,unit_price\n"Ann,1\nBo,2', "line 2 is not valid CSV"),
        ('name,unit_price\n"Ann,1\n"Bo",2', "line 2 is not valid CSV"),
        ('[{"name": "Ann"},]', "a comma after the last item"),
        ('[{"name": "Ann"}, 3]', "item 2: expected an object"),
        ('{"name": 1}\n{"name": 1, "name": 2}', 'line 2: the key "name" is given twice'),
    ],
)
def test_a_table_that_cannot_be_read_says_where_and_why(read, text, words):
    with pytest.raises(UsageError, match=words):
        read(text)


def test_too_many_rows_are_refused(read):
    with pytest.raises(UsageError, match="over 100,000 rows"):
        read("name\n" + "a\n" * (tables.MAX_ROWS + 1))
