"""HTML pages that load nothing from a network. All text is escaped."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from mammo_io.storage.migrations import UNSIGNED_PAGE

__all__ = ["PAGE_SIGNATURE", "Picture", "Section", "Stage", "write_page"]

PAGE_SIGNATURE = b'<meta name="generator" content="mammo">|' + UNSIGNED_PAGE
"""The ``signature`` of an `OutputFolder` whose marker is a page from `write_page`."""


@dataclass(frozen=True)
class Picture:
    """A picture on a page.

    Attributes:
        caption: The text below it.
        url: A ``data:`` URL that holds the picture, or the name of a file beside the page.
    """

    caption: str
    url: str

    @classmethod
    def of(cls, caption: str, figure: Any) -> "Picture":
        """Return a figure as a picture within the page, at 100 dots per inch.

        Args:
            caption: The text below it.
            figure: A matplotlib figure.
        """
        png = BytesIO()
        figure.savefig(png, format="png", dpi=100)
        return cls.embedded(caption, png.getvalue())

    @classmethod
    def embedded(cls, caption: str, png: bytes) -> "Picture":
        """Return a picture that the page itself holds.

        Args:
            caption: The text below it.
            png: The content of a PNG file.
        """
        return cls(caption, f"data:image/png;base64,{b64encode(png).decode()}")


@dataclass(frozen=True)
class Stage:
    """A box of a flow diagram.

    Attributes:
        title: Its first line, in bold.
        detail: Its second line.
        lost: A line for each thing that branched off on the way to it.
    """

    title: str
    detail: str
    lost: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """A part of a page. It shows the title, notice, paragraphs, flow, table, notes and pictures in turn.

    Attributes:
        title: The heading, which may be empty.
        notice: What a reader must not miss. It stands out from the text.
        paragraphs: Plain text.
        table: Its column names and cells are shown as they are, without its index.
        pictures: Each has a caption.
        flow: The boxes of a flow diagram, from the top.
        notes: Small print below the table.
    """

    title: str
    notice: str = ""
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    pictures: Sequence[Picture] = ()
    flow: Sequence[Stage] = ()
    notes: Sequence[str] = ()


def write_page(path: str | Path, title: str, sections: Sequence[Section]) -> None:
    """Write an HTML page.

    Args:
        path: The file, in a folder that exists.
        title: The page's heading.
        sections: Its parts, from the top.
    """
    templates = Environment(loader=PackageLoader("mammo_io"), autoescape=True)
    page = templates.get_template("page.html").render(title=title, sections=sections)
    Path(path).write_text(page, encoding="utf-8", errors="replace")
