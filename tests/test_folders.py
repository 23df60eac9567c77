"""Finding files in folders as people keep them: with links, and with hidden files."""

import pytest

from farm.folders import files_below, matching_files


@pytest.fixture
def cases(tmp_path):
    for name in ("a.onnx", "b/c.onnx", "b/d/e.onnx", "b/f.txt", "b/.g.onnx", ".cache/h.onnx"):
        (file := tmp_path / "cases" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    for link, target in (("b/up", ".."), ("b/d/top", "../.."), ("alias", "b"), ("gone", "nowhere")):
        (tmp_path / "cases" / link).symlink_to(target)
    return tmp_path


def test_each_file_is_found_once_and_under_its_own_path(cases):
    assert files_below(cases / "cases") == ["a.onnx", "b/c.onnx", "b/d/e.onnx", "b/f.txt"]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("cases/*.onnx", "a.onnx"),
        ("cases/**/*.onnx", "a.onnx b/c.onnx b/d/e.onnx"),
        ("**/*.txt", "b/f.txt"),
        ("c*/b/**", "b/c.onnx b/d/e.onnx b/f.txt"),
        ("**/d/**/e.*", "b/d/e.onnx"),
        ("absent/**/*.onnx", ""),
    ],
)
def test_a_pattern_ends_although_links_loop(cases, pattern, names):
    assert matching_files(cases, pattern) == [f"cases/{name}" for name in names.split()]


def test_an_absolute_pattern_gives_absolute_paths(cases):
    found = matching_files(cases / "elsewhere", f"{cases}/cases/**/e.onnx")
    assert found == [f"{cases}/cases/b/d/e.onnx"]
