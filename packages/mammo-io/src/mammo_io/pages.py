"""Self-contained HTML pages. All text is escaped."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes

    @classmethod
    def of(cls, caption: str, figure: Any) -> "Picture":
        """Render a matplotlib figure."""
        figure.savefig(png := BytesIO(), format="png", dpi=100)
        return cls(caption, png.getvalue())

    @property
    def url(self) -> str:
        return f"data:image/png;base64,{b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Section:
    """``notice`` stands out from the text, for what a reader must not miss."""

    title: str
    notice: str = ""
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    pictures: Sequence[Picture] = ()


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    template = Environment(loader=PackageLoader("mammo_io"), autoescape=True).get_template("page.html")
    path.write_text(template.render(title=title, sections=sections), encoding="utf-8")
