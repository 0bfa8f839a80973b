"""A table as LaTeX, for a paper that loads booktabs."""

from collections.abc import Sequence
from typing import Any

from fewvote.runtime.atomic import write_bytes
from fewvote.text import printable

COMMANDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"\\text{name}{{}}" for mark, name in COMMANDS.items()}
    | {mark: f"{{{mark}}}" for mark in "[*"}  # which would continue the line break before them
)


def escaped(text: Any) -> str:
    return printable(str(text)).translate(ESCAPES)


def figure_cell(mean: float, variance: float | None, is_best: bool) -> str:
    cell = f"\\mathbf{{{mean:.4f}}}" if is_best else f"{mean:.4f}"
    if variance is not None:
        digits, exponent = f"{variance:.1e}".split("e")
        cell += f"\\ ({digits} \\cdot 10^{{{int(exponent)}}})"
    return f"${cell}$"


def tabular(header: Sequence[str], rows: Sequence[Sequence[str]], path: Any) -> str:
    """The rows' cells are LaTeX already. It is also written to `path`, if given."""
    head, *body = (" & ".join(cells) + r" \\" for cells in [list(map(escaped, header)), *rows])
    start = f"\\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    text = "\n".join([start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
    if path is not None:
        write_bytes(path, text.encode())
    return text
