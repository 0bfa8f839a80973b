"""The files, columns and members that the user leaves out by name."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from fewvote.errors import InputError
from fewvote.io.predictions.contents import Contents
from fewvote.io.predictions.paths import runs, stem
from fewvote.text import folded, preview

MAX_LISTED = 40


class Ignored:
    """Names or wildcard patterns. It remembers what it was asked about, so that a name that fits nothing is caught."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = list(patterns)
        self._used: set[str] = set()
        self._is_ignored: dict[str, bool] = {}

    def covers(self, name: str, aliases: Iterable[str] | None = None) -> bool:
        """Whether a pattern fits the name or, if there are `aliases`, one of those."""
        outer_fields = [name[: dot.start()] for dot in re.finditer(r"\.(?!\d)", name)]  # usage, of usage.tokens
        spellings = [name, *outer_fields] if aliases is None else list(aliases)
        used = {pattern for pattern in self.patterns if any(fits(spelling, pattern) for spelling in spellings)}
        self._used |= used
        self._is_ignored[name] = bool(used)
        return bool(used)

    def other_paths(self, paths: list[Path]) -> list[Path]:
        """A file goes by any part of its path that tells it from another, with or without its suffix."""
        if not self.patterns or not paths:
            return paths
        aliases = [{*runs(path.parts), *runs([*path.parent.parts, stem(path)]), str(path)} for path in paths]
        shared = set.intersection(*aliases)
        return [path for path, own in zip(paths, aliases, strict=True) if not self.covers(str(path), own - shared)]

    def other_members(self, files: list[Contents]) -> list[Contents]:
        """The files without the ignored members' columns and lines."""
        if not self.patterns:
            return files
        for file in files:
            if voters := file.outputs[0].voters:
                is_kept = np.array([not self.covers(voter) for voter in voters.values])
                file.keep_lines(np.flatnonzero(is_kept[voters.codes]))
            elif file.layout == "wide":
                file.outputs = [output for output in file.outputs if not self.covers(output.name)]
        if not (files := [file for file in files if file.outputs and file.n_lines]):
            raise InputError(f"No member is left after --ignore {preview(self.patterns)}.")
        return files

    def account(self, notes: list[str], is_new: bool) -> None:
        """New predictions need not have what was left out of those that the blend was fitted on."""
        unused = [pattern for pattern in self.patterns if pattern not in self._used]
        if unused and not is_new:
            raise InputError(
                f"--ignore {unused[0]!r} is no file, column or member. "
                f"There are {preview(sorted(self._is_ignored), MAX_LISTED)}."
            )
        if unused:
            notes.append(f"Names to ignore that these files do not have: {preview(unused, MAX_LISTED)}.")
        if ignored := sorted(name for name, is_ignored in self._is_ignored.items() if is_ignored):
            notes.append(f"Ignored, as asked: {len(ignored):,} ({preview(ignored, MAX_LISTED)}).")


def fits(name: str, pattern: str) -> bool:
    name = folded(name)
    pattern = folded(pattern).removeprefix("./").removesuffix("/")
    return name == pattern or fnmatchcase(name, pattern)  # a heading such as p[0] is no pattern for itself
