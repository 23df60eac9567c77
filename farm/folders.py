"""Finds the files in a user's folders, whose links may loop or lead nowhere."""

import glob
from collections import deque
from collections.abc import Iterator
from pathlib import Path, PurePath


def walk(
    root: Path, skipped: dict[Path, str] | None = None, *, hidden: bool = True
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder in or below `root`, once, with its files. What cannot be seen joins `skipped`."""
    skipped = {} if skipped is None else skipped
    waiting, seen = deque([root]), set(root.resolve().parents)
    while waiting:
        folder = waiting.popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        files = []
        try:
            for entry in sorted(folder.iterdir()):
                if entry.name.startswith(".") and not hidden:
                    continue
                if entry.is_dir():
                    # Links go last, so that a file with two paths keeps its own.
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(entry)
                elif entry.exists() or entry.suffix:
                    files.append(entry)
                else:
                    skipped[entry] = "since the link leads nowhere"
        except OSError:
            skipped[folder] = "since the folder cannot be read"
        yield folder, files


def files_below(root: Path) -> list[str]:
    """The files in or below `root`, apart from hidden ones, as paths from there."""
    found = (file for _, files in walk(root, hidden=False) for file in files if file.is_file())
    return sorted(str(file.relative_to(root)) for file in found)


def matching_files(root: Path, pattern: str) -> list[str]:
    """The files that a shell's pattern names, as paths from `root` unless it is absolute."""
    parts = PurePath(pattern).parts
    if "**" not in parts:
        found = glob.glob(pattern, root_dir=root)  # noqa: PTH207 (it keeps the pattern's spelling)
        return sorted(name for name in found if (root / name).is_file())
    # Through two links that loop, `glob`'s own `**` would never end.
    at = parts.index("**")
    head, tail = PurePath(*parts[:at]), PurePath(*parts[at + 1 :] or "*")
    return sorted(
        {
            str(top / folder.relative_to(root / top) / name)
            for top in map(Path, glob.glob(str(head), root_dir=root))  # noqa: PTH207
            for folder, _ in walk(root / top, hidden=False)
            for name in matching_files(folder, str(tail))
        }
    )
