"""A report folder: one page that needs no other file, with its tables and figures beside it for a paper."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from mammo_io.outputs import OutputFolder
from mammo_io.pages import Picture, Section, write_page
from mammo_io.tables import write_table

REPORT_FOLDER = OutputFolder(
    "report.html", ("metrics.csv", "differences.csv", "roc.png", "report-tables", "report-figures")
)


@dataclass(frozen=True)
class Exhibit:
    """A section whose table is saved as ``name``. ``figures`` holds a caption and a figure by file."""

    name: str
    section: Section
    figures: Mapping[str, tuple[str, Figure]] = field(default_factory=dict)


def _saved(exhibit: Exhibit, draft: Path) -> Section:
    if (table := exhibit.section.table) is not None:
        write_table(table, draft / "report-tables" / f"{exhibit.name}.csv")
        # A cell that starts with a bracket would be read as an option of the line break before it.
        latex = table.to_latex(index=False, escape=True, column_format="l" * table.shape[1]).replace(
            "\n[", "\n{}["
        )
        latex = latex.replace("<", r"\textless{}").replace(">", r"\textgreater{}").replace("α", r"$\alpha$")
        (draft / "report-tables" / f"{exhibit.name}.tex").write_text(
            latex, encoding="utf-8", errors="replace"
        )
    pictures = []
    for stem, (caption, figure) in exhibit.figures.items():
        path = draft / "report-figures" / f"{stem}.svg"
        with rc_context({"svg.hashsalt": "", "pdf.fonttype": 42}):
            figure.savefig(path, metadata={"Date": None, "Creator": None})
            figure.set_layout_engine("none")  # It is laid out now, which takes half of the time.
            figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
        if stem == "roc":
            figure.savefig(draft / "roc.png", dpi=110)
        pictures.append(
            Picture(caption, f"data:image/svg+xml;base64,{b64encode(path.read_bytes()).decode()}")
        )
    return replace(exhibit.section, pictures=[*exhibit.section.pictures, *pictures])


def write_document(
    out: Path, title: str, parts: Sequence[Exhibit | Section], files: Mapping[str, pd.DataFrame]
) -> None:
    """``files`` are further CSV files, by their path in the folder."""
    with REPORT_FOLDER.write(out) as draft:
        for folder in ("report-tables", "report-figures"):
            (draft / folder).mkdir()
        for name, table in files.items():
            write_table(table, draft / name)
        sections = [_saved(part, draft) if isinstance(part, Exhibit) else part for part in parts]
        write_page(draft / REPORT_FOLDER.marker, title, sections)
