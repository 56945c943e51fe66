"""The report page: a sortable table beside a pane that shows one result.

A command's template extends `page.html` with its own pane. Each result's pictures are in a script of their
own, which the page loads when the row is chosen: unlike `fetch`, that works from the disk.
"""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from lusjax import __version__

REPORT = "report.html"
VIEW = "report_files/{}.js"


class Column(NamedTuple):
    """A figure in the table: its key in each row, its heading, and a `format` specification."""

    key: str
    heading: str
    style: str = ""


def render_page(
    template: str,
    columns: Sequence[Column],
    rows: Sequence[Mapping[str, Any]],
    skipped: Sequence[tuple[str, str | None]],
    **context: Any,
) -> str:
    """The page's HTML.

    Args:
        rows: Each has `source`, `status`, `reason`, `view` (its `VIEW` file, or None) and its figures.
        skipped: (name, reason) of the skipped files.
    """
    environment = Environment(
        loader=PackageLoader("lusjax.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(styled=format, url=quote)
    page = environment.get_template(template)
    return page.render(columns=columns, rows=rows, skipped=skipped, version=__version__, **context)


def view_script(data: Mapping[str, Any]) -> bytes:
    """A `VIEW` file, which hands `data` to the pane's `show`."""
    return f"report.receive(1,{json.dumps(data, separators=(',', ':'))});\n".encode()


def jpeg_url(picture: Image.Image) -> str:
    """A picture as a data URL."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=72)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
