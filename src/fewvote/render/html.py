"""Reports as one page that needs nothing else."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from threading import Lock
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib import rc_context
from matplotlib.figure import Figure

from fewvote.plot.style import SIZE
from fewvote.text import printable

SVG = {"svg.fonttype": "none", "svg.hashsalt": "fewvote", "text.usetex": False}
_drawing = Lock()  # Matplotlib's settings and the warning filters belong to the whole process


def render(report: Any, whole_page: bool) -> str:
    environment = Environment(
        loader=PackageLoader("fewvote.render", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable
    return environment.get_template("page.html.jinja").render(
        report=report,
        sections=list(report.sections()),
        pictures=[(caption, _as_svg(draw)) for caption, draw in report.pictures()],
        whole_page=whole_page,
    )


def _as_svg(draw: Callable[..., Any]) -> str:
    figure = Figure(SIZE, layout="constrained")
    svg = BytesIO()
    with _drawing, rc_context(SVG), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", dpi=150, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return b64encode(svg.getvalue()).decode()
