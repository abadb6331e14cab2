"""A report folder: one page that needs no other file, with its tables and figures beside it for a paper."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from mammo_io.pages import PAGE_SIGNATURE, Picture, Section, write_page
from mammo_io.storage import OutputFolder
from mammo_io.tables import write_table

REPORT_FOLDER = OutputFolder(
    "report.html",
    ("metrics.csv", "differences.csv", "roc.png", "report-tables", "report-figures"),
    PAGE_SIGNATURE,
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash ", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "α": r"$\alpha$", "−": "$-$"}
    | {"[": "{[}"}  # At the start of a row, it would be read as an option of the line break before it.
)


@dataclass(frozen=True)
class Exhibit:
    """A section whose table is saved as ``name``. ``figures`` holds a caption and a figure by file."""

    name: str
    section: Section
    figures: Mapping[str, tuple[str, Figure]] = field(default_factory=dict)


def _latex(table: pd.DataFrame, notes: Sequence[str]) -> str:
    def escaped(text: object) -> str:
        return str(text).translate(_LATEX)

    cells = table.map(escaped).rename(columns=escaped)
    latex = cells.to_latex(index=False, escape=False, column_format="l" * table.shape[1])
    return latex + "".join(f"\n\\noindent{{\\footnotesize {escaped(note)}\\par}}\n" for note in notes)


def _save_table(table: pd.DataFrame, notes: Sequence[str], path: Path) -> None:
    """The notes travel with the table, since it will be read without the page."""
    noted = table.assign(Notes=[" ".join(notes), *[""] * (len(table) - 1)]) if notes and len(table) else table
    write_table(noted, path.with_suffix(".csv"))
    path.with_suffix(".tex").write_text(_latex(table, notes), encoding="utf-8", errors="replace")


def _saved(exhibit: Exhibit, draft: Path, general_notes: Sequence[str]) -> Section:
    section = exhibit.section
    if section.table is not None:
        notes = [note for note in (*general_notes, section.notice, *section.notes) if note]
        _save_table(section.table, notes, draft / "report-tables" / exhibit.name)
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
    out: Path,
    title: str,
    parts: Sequence[Exhibit | Section],
    files: Mapping[str, pd.DataFrame],
    cautions: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """Write a report folder.

    Args:
        files: Further CSV files, by their path in the folder.
        cautions, notes: Sentences that qualify every figure. They open the page and go with each table.
    """
    with REPORT_FOLDER.write(out) as draft:
        for folder in ("report-tables", "report-figures"):
            (draft / folder).mkdir()
        for name, table in files.items():
            write_table(table, draft / name)
        sections = [Section("", " ".join(cautions), notes=notes)]
        for part in parts:
            sections.append(_saved(part, draft, [*cautions, *notes]) if isinstance(part, Exhibit) else part)
        write_page(draft / REPORT_FOLDER.marker, title, sections)
