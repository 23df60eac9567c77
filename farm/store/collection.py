"""Keeps the artifact store under a size."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from msgspec import Struct

from farm.artifacts import USE_RESOLUTION_SECONDS, Artifacts
from farm.errors import InfrastructureError
from farm.holds import held
from farm.store.database import Database
from farm.store.runs import LIVE
from farm.store.schema import attachments, job_runs, results, runs, tasks
from farm.verdict import Verdict

_DIGEST = re.compile(r'"([0-9a-f]{40})"')
_LOG = re.compile(r'"log":"([0-9a-f]{40})"')
_SCRATCH_SECONDS = 2 * 86400


class Collected(Struct, frozen=True):
    """What `farm gc` removed and kept."""

    removed_files: int
    removed_bytes: int
    kept_bytes: int


def collect_garbage(
    database: Database, artifacts: Artifacts, cap: int, *, dry_run: bool = False
) -> Collected:
    """Remove the least recently used artifacts that nothing needs, down to `cap` bytes."""
    try:
        return _collect(database, artifacts.root, cap, dry_run=dry_run)
    except OSError as error:
        raise InfrastructureError(
            f"cannot shrink {artifacts.root}: {error}; run `farm gc` as the store's owner"
        ) from error


def _collect(database: Database, root: Path, cap: int, *, dry_run: bool) -> Collected:
    # In this order: work that ends in between is by then in the database.
    horizon = _horizon(root)
    needed = _needed(database, root)
    objects = dict(_files(root / "objects"))
    memos = dict(_files(root / "memos"))
    before = kept = sum(status.st_size for status in (*objects.values(), *memos.values()))
    memos_of: dict[str, list[Path]] = {}
    for memo in memos:
        for digest in _named_by(memo):
            memos_of.setdefault(digest, []).append(memo)
    removed: set[Path] = set()

    def remove(paths: Iterable[Path]) -> None:
        nonlocal kept
        for path in set(paths) - removed:
            if not dry_run:
                path.unlink(missing_ok=True)
            removed.add(path)
            kept -= (objects.get(path) or memos[path]).st_size

    for digest in memos_of.keys() - {path.name for path in objects}:
        remove(memo for memo in memos_of[digest] if memos[memo].st_mtime < horizon)
    for path in sorted(objects, key=lambda path: objects[path].st_mtime):
        if kept <= cap:
            break
        with suppress(FileNotFoundError):
            if path.name not in needed and path.stat().st_mtime < horizon:
                remove([path, *memos_of.get(path.name, ())])
    if not dry_run:
        _remove_old_scratch(root, min(horizon, time.time() - _SCRATCH_SECONDS))
    return Collected(len(removed), before - kept, kept)


def _horizon(root: Path) -> float:
    """The time after which a used artifact may be in use, yet not named in the database."""
    times = [time.time()]
    for path in held(root / "in-use"):
        with suppress(FileNotFoundError):
            times.append(path.stat().st_mtime - USE_RESOLUTION_SECONDS)
    return min(times)


def _needed(database: Database, root: Path) -> set[str]:
    """All that live runs can reach, the logs of failures, and what attachments name."""
    live = sa.select(runs.c.id).where(LIVE)
    failed = sa.select(runs.c.id).where(runs.c.verdict != Verdict.PASS)
    with database.read() as connection:

        def matches(pattern: re.Pattern[str], query: sa.Select[str]) -> set[str]:
            texts = connection.scalars(query)
            return {digest for text in texts for digest in pattern.findall(text or "")}

        starts = connection.execute(sa.select(runs.c.plan, runs.c.compiler_bundle).where(LIVE))
        pending = {digest for row in starts for digest in row if digest}
        pending |= matches(_DIGEST, sa.select(tasks.c.result).where(tasks.c.run.in_(live)))
        kept = matches(_LOG, sa.select(results.c.document).where(results.c.run.in_(failed)))
        kept |= matches(_LOG, sa.select(tasks.c.result).where(tasks.c.run.in_(failed)))
        kept |= matches(_LOG, sa.select(job_runs.c.progress))
        kept |= matches(_DIGEST, sa.select(attachments.c.document))
    reached: set[str] = set()
    while pending:
        reached.add(digest := pending.pop())
        pending |= _named_by(root / "objects" / digest[:2] / digest, records_only=True) - reached
    return reached | kept


def _named_by(path: Path, *, records_only: bool = False) -> set[str]:
    """Every hash in a JSON file, so that no record's type need be known."""
    try:
        with path.open("rb") as file:
            if records_only and file.peek(1)[:1] not in (b"{", b"["):
                return set()
            return set(_DIGEST.findall(file.read().decode(errors="replace")))
    except FileNotFoundError:
        return set()


def _files(area: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for path in area.glob("*/*"):
        with suppress(FileNotFoundError):
            yield path, path.stat()


def _remove_old_scratch(root: Path, before: float) -> None:
    """Remove the scratch folders and half-written files that killed processes left."""
    for left in (root / "scratch").glob("*"):
        with suppress(FileNotFoundError, PermissionError):
            if left.stat().st_mtime >= before:
                continue
            if left.is_dir():
                shutil.rmtree(left, ignore_errors=True)
            else:
                left.unlink()
