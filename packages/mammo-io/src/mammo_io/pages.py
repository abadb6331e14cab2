"""Self-contained HTML pages. All text is escaped."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes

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
