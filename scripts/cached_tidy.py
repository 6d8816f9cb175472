"""Runs clang-tidy in parallel and remembers clean results. Called by scripts/lint.

Usage: cached_tidy.py BUILD_DIR FILE...

A result's key covers the source, every header it includes, the flags, the configuration and the
tool's version. It leaves out where the checkout is, so that a fresh clone reuses earlier work.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kite" / "clang-tidy"
CACHE_RETENTION_SECONDS = 30 * 24 * 3600
SOURCE_SUFFIXES = {".cpp", ".c"}

EXTRA_FLAGS = [
    # The flags are GCC's, and warnings are the build's job.
    "-w",
    # Skips the bodies of templates that a file never uses, which is most of the standard library.
    "-fdelayed-template-parsing",
]


def run(command: Sequence[str | Path], cwd: Path = ROOT) -> subprocess.CompletedProcess[str]:
    # With huge pages, clang-tidy takes about a third less time.
    tuned = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432"}
    return subprocess.run(command, cwd=cwd, env=tuned, capture_output=True, text=True, errors="replace")


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    # The rest of the output names the host's CPU, which changes no result.
    return str(re.findall(r"version \S+", run(["clang-tidy", "--version"]).stdout)[0])


class Unit:
    """One translation unit of compile_commands.json."""

    def __init__(self, entry: dict[str, str]) -> None:
        self.build_dir = Path(entry["directory"]).resolve()
        self.source = self.resolve(entry["file"])
        words = shlex.split(entry["command"])
        if Path(words[0]).name == "ccache":
            del words[0]
        self.compiler = words[0]
        self.flags: list[str] = []
        rest = iter(words[1:])
        for word in rest:
            # Without the precompiled header, which would hide a missing include.
            if word in ("-o", "-MF", "-MQ", "-c", "-include"):
                next(rest)
            elif word.startswith("-I"):
                self.flags.append(f"-I{self.resolve(word[2:])}")
            elif word not in ("-MD", "-fpch-preprocess") and not word.startswith("-fdiagnostics-color"):
                self.flags.append(word)

    def resolve(self, path: str) -> Path:
        return Path(os.path.normpath(self.build_dir / path))

    @functools.cache
    def inputs(self) -> list[Path]:
        """The source and all that it includes; empty when it does not preprocess."""
        result = run([self.compiler, *self.flags, "-M", self.source], self.build_dir)
        if result.returncode != 0:
            return []
        _target, *paths = shlex.split(result.stdout.replace("\\\n", " "))
        return [self.resolve(path) for path in paths]

    def key(self) -> str:
        configs = [folder / ".clang-tidy" for folder in self.source.parents if folder.is_relative_to(ROOT)]
        files = [Path(__file__).resolve(), *filter(Path.exists, configs), *self.inputs()]
        text = "\n".join([tool_version(), *self.flags, *(f"{path} {digest(path)}" for path in files)])
        text = text.replace(str(self.build_dir), "<build>").replace(str(ROOT), "<root>")
        return hashlib.sha256(text.encode()).hexdigest()

    def check(self) -> tuple[str, str]:
        """Returns "cached", "clean" or "failed", and what to show."""
        marker = CACHE / self.key() if self.inputs() else None
        if marker and marker.exists():
            marker.touch()
            return "cached", ""

        started = time.monotonic()
        command: list[str | Path] = ["clang-tidy", "--quiet", self.source, "--", *self.flags, *EXTRA_FLAGS]
        result = run(command, self.build_dir)
        title = f"{os.path.relpath(self.source, ROOT)} ({time.monotonic() - started:.1f} s)"
        # Given a broken .clang-tidy, clang-tidy complains, uses its defaults and exits 0.
        if result.returncode != 0 or "Error parsing" in result.stderr:
            return "failed", f"FAILED {title}\n{result.stdout}{result.stderr}"
        if marker:
            marker.touch()
        return "clean", f"ok {title}"


def select_units(units: dict[Path, Unit], files: list[Path]) -> tuple[list[Unit], list[Path]]:
    """Returns the units that cover the files, and the files that no unit covers."""
    chosen = [units[file] for file in files if file in units]
    uncovered = [file for file in files if file not in units and file.suffix in SOURCE_SUFFIXES]
    for header in (file for file in files if file.suffix not in SOURCE_SUFFIXES):
        # A header is checked through one source that includes it, at best one that runs anyway.
        candidates = sorted(
            units.values(), key=lambda unit: (unit not in chosen, unit.source.stem != header.stem)
        )
        includer = next((unit for unit in candidates if header in unit.inputs()), None)
        if includer is None:
            uncovered.append(header)
        elif includer not in chosen:
            chosen.append(includer)
    return chosen, uncovered


def prune_cache() -> None:
    for marker in CACHE.iterdir():
        if time.time() - marker.stat().st_mtime > CACHE_RETENTION_SECONDS:
            marker.unlink(missing_ok=True)


def main(build_dir: str, *names: str) -> int:
    entries = json.loads((Path(build_dir) / "compile_commands.json").read_text())
    units = {unit.source: unit for unit in map(Unit, entries)}
    files = list(dict.fromkeys(Path(name).resolve() for name in names))
    CACHE.mkdir(parents=True, exist_ok=True)

    counts = {"clean": 0, "cached": 0, "failed": 0}
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        # Scan in parallel now; select_units would do it one file at a time.
        list(pool.map(Unit.inputs, (units[file] for file in files if file in units)))
        chosen, uncovered = select_units(units, files)
        for future in as_completed([pool.submit(unit.check) for unit in chosen]):
            outcome, report = future.result()
            counts[outcome] += 1
            if report:
                print(report, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)

    for file in uncovered:
        print(f"FAILED {os.path.relpath(file, ROOT)}: the build neither compiles nor includes it")
        counts["failed"] += 1
    print("clang-tidy: {clean} clean, {cached} unchanged, {failed} with findings".format(**counts))
    prune_cache()
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
