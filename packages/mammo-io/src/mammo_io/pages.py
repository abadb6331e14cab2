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

PAGE_SIGNATURE = b'<meta name="generator" content="mammo">|' + UNSIGNED_PAGE


@dataclass(frozen=True)
class Picture:
    """``url`` holds the picture, or names a file beside the page."""

    caption: str
    url: str

    @classmethod
    def of(cls, caption: str, figure: Any) -> "Picture":
        """Render a matplotlib figure."""
        figure.savefig(png := BytesIO(), format="png", dpi=100)
        return cls.embedded(caption, png.getvalue())

    @classmethod
    def embedded(cls, caption: str, png: bytes) -> "Picture":
        return cls(caption, f"data:image/png;base64,{b64encode(png).decode()}")


@dataclass(frozen=True)
class Stage:
    """A box of a flow diagram. ``lost`` lists what branched off on the way to it."""

    title: str
    detail: str
    lost: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """``notice`` stands out from the text, for what a reader must not miss. ``notes`` follow the table."""

    title: str
    notice: str = ""
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    pictures: Sequence[Picture] = ()
    flow: Sequence[Stage] = ()
    notes: Sequence[str] = ()


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    template = Environment(loader=PackageLoader("mammo_io"), autoescape=True).get_template("page.html")
    path.write_text(template.render(title=title, sections=sections), encoding="utf-8", errors="replace")
