import pytest

from searoom import Media, UsageError
from searoom.files import read_document, read_table, read_text, read_yaml
from searoom.models.media import as_document


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (path := tmp_path / "a.txt").write_bytes(f"Café €5{ending}Two{ending}".encode(encoding))
    assert read_text(path) == "Café €5\nTwo\n"
    assert as_document(Media.of(path.read_bytes(), "text/plain")).endswith("]\nCafé €5\nTwo\n")


@pytest.mark.parametrize("read", [read_text, read_yaml, read_table, read_document])
@pytest.mark.parametrize("content", [None, b"one\ntwo\0three", b"\x1f\x8bpacked", b"\xef\xbb\xbfcaf\xe9"])
def test_every_error_names_the_file_once(tmp_path, read, content):
    path = tmp_path / "a.txt"
    if content:
        path.write_bytes(content)
    with pytest.raises(UsageError, match="not text" if content else "cannot be read") as caught:
        read(path)
    assert str(caught.value).startswith(f"{path}: ") and str(caught.value).count("a.txt") == 1
    assert isinstance(caught.value.__cause__, OSError) == (content is None)


def test_a_file_past_its_limit_is_refused(tmp_path):
    (path := tmp_path / "a.txt").write_text("12345")
    assert read_text(path, limit=5) == "12345"
    with pytest.raises(UsageError, match="larger than 4 bytes"):
        read_text(path, limit=4)


@pytest.mark.parametrize(
    "text",
    [
        "a:\n  - b: 100000.0\n    c: 😀\n",
        "a:\n\xa0\xa0-\xa0b:\xa0100000.0\n\xa0 \xa0 c: 😀\n",
        "```yaml\na: [{b: 100000.0, c: 😀}]\n```\n",
        '// Exported\n{\n\t"a":[{"b":1e5,"c":"\\ud83d\\ude00"}]}',
        '{"a": [{"b": 100000.0, "c": "😀"},]}',
    ],
)
def test_yaml_and_json_read_alike_however_they_were_pasted(tmp_path, text):
    (path := tmp_path / "a.yaml").write_text(text, "utf-8")
    assert read_yaml(path) == {"a": [{"b": 100000, "c": "😀"}]}


def test_yaml_that_only_looks_risky_is_read(tmp_path):
    (path := tmp_path / "a.yaml").write_text(
        "a: #why\n  - 1_500 #most\n  - b # why\n  - c  #why\n  - 'NO #1'\n  - [1,500, C#, no]\n"
    )
    assert read_yaml(path) == {"a": [1500, "b", "c", "NO #1", [1, 500, "C#", False]]}
    path.write_text("off: {NO: no}")
    assert read_yaml(path) == {"off": {"NO": False}}
    path.write_text("window: 24h #rolling\ndeny: args.to != user.id #theirs\nreason: Not yours. #see wiki\n")
    assert read_yaml(path) == {"window": "24h", "deny": "args.to != user.id", "reason": "Not yours."}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a:\n\tb: 1", "line 2 .* not tabs"),
        ('{"a": 1, "a": 2}', '"a" is given twice'),
        ("[" * 40 + "]" * 40, "30 levels"),
        *[(f"a: {id}", "another number") for id in ("0500", "0x1F", "12_34", "+15551234567")],
        ("a: {country: NO}", "NO as true or false"),
        ("é: 😀\nmessage: Où est #17?", 'line 2: YAML would drop "#17\\?"'),
        ("contains: #W17\nb: 1", 'drop "#W17"'),
        ("a: {max: 1,500}", "at its comma"),
    ],
)
def test_yaml_that_would_be_misread_is_refused(tmp_path, text, words):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UsageError, match=words):
        read_yaml(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32"])
def test_a_file_that_was_overwritten_with_zeros_is_damaged(tmp_path, encoding):
    path = tmp_path / "a.txt"
    for text in ("One\n\0\0", "One\n" + "\0" * 40 + "\nThree"):
        path.write_bytes(text.encode(encoding))
        with pytest.raises(UsageError, match="is damaged: line 2"):
            read_document(path)
    for ending in ("", "\0", "\x1a"):
        path.write_bytes(f"One{ending}".encode(encoding))
        assert read_text(path) == "One"
