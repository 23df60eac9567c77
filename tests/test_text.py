import codecs
import subprocess
import sys

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from farm.errors import InputError
from farm.text import decode, read_text

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
# Words that mislead a detector: declarations of an encoding, and the starts of binary formats.
WORDS = st.sampled_from(["# coding: koi8-r\n", '<?xml encoding="big5"?>', "BM", "+/v8", "a = 1\n"])


def texts(codec):
    letters = st.characters(codec=codec, exclude_characters="\0\r\x1a\ufeff")
    return st.lists(WORDS | letters, min_size=1, max_size=12).map("".join)


@seeded
@given(texts("utf-8"))
@example("é")
@example("Ã©")
def test_unicode_is_never_misread(text):
    for mark, codec in [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ]:
        assert decode(mark + text.encode(codec)) == text


@seeded
@given(texts("cp1252"))
@example("µ")
@example("// 5 €")
def test_windows_1252_is_read_unless_it_is_also_unicode(text):
    content = text.encode("cp1252")
    assume("\ufffd" in content.decode(errors="replace") and text[:2] not in ("ÿþ", "þÿ"))
    assert decode(content) == text


@pytest.mark.parametrize("codec", ["shift_jis", "euc_kr", "cp1251"])
def test_a_comment_in_another_encoding_leaves_the_code_whole(codec):
    lines = decode("a = 1\n// 、日本 Ѓђ\nb = 2".encode(codec, "ignore")).split("\n")
    assert (lines[0], lines[1][:3], lines[2:]) == ("a = 1", "// ", ["b = 2"])


def test_line_endings_become_line_feeds():
    assert decode(b"a\r\nb\rc\n\x1a") == "a\nb\nc\n"


def test_a_binary_file_is_refused(tmp_path):
    (path := tmp_path / "model.relay").write_bytes(b"\x08\x07\0\0")
    with pytest.raises(InputError, match="is not a text file"):
        read_text(path, 1 << 20)


def test_the_decoder_loads_only_when_needed_and_is_silent_on_an_empty_file():
    script = (
        "import sys, farm.toml_files, farm.text\n"
        "print({'bs4', 'numpy'} & set(sys.modules), repr(farm.text.decode(b'')))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("set() ''\n", "")
