"""A report folder: one page that needs no other file, with its tables and figures beside it for a paper."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from mammo_io.pages import PAGE_SIGNATURE, Picture, Section, write_page
from mammo_io.storage import OutputFolder
from mammo_io.tables import write_table

TABLES_FOLDER = "report-tables"
_FIGURES_FOLDER = "report-figures"
_ROC = "roc"  # The figure of this name is also saved as a PNG beside the page.
_ROC_DPI = 110

REPORT_FOLDER = OutputFolder(
    "report.html",
    ("metrics.csv", "differences.csv", f"{_ROC}.png", TABLES_FOLDER, _FIGURES_FOLDER),
    PAGE_SIGNATURE,
)
"""The files that a report consists of. Its ``check`` refuses a folder before any long work is done."""

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash ", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "α": r"$\alpha$", "−": "$-$"}
    | {"[": "{[}"}  # At the start of a row, it would be read as an option of the line break before it.
)


class CaptionedFigure(NamedTuple):
    """A figure of a report.

    Attributes:
        caption: Plain text, for the page.
        figure: It is saved as SVG and PDF.
    """

    caption: str
    figure: Figure


@dataclass(frozen=True)
class Exhibit:
    """A section of a report whose table and figures are also saved as files.

    Attributes:
        name: The stem of the table's CSV and LaTeX files.
        section: What the page shows above the figures.
        figures: Each figure by the stem of its files.
    """

    name: str
    section: Section
    figures: Mapping[str, CaptionedFigure] = field(default_factory=dict)


def _escape_latex(text: object) -> str:
    return str(text).translate(_LATEX_ESCAPES)


def _as_latex(table: pd.DataFrame, notes: Sequence[str]) -> str:
    """Return a ``tabular`` with the notes below it in small print."""
    cells = table.map(_escape_latex).rename(columns=_escape_latex)
    latex = cells.to_latex(index=False, escape=False, column_format="l" * len(table.columns))
    for note in notes:
        latex += f"\n\\noindent{{\\footnotesize {_escape_latex(note)}\\par}}\n"
    return latex


def _with_notes_column(table: pd.DataFrame, notes: Sequence[str]) -> pd.DataFrame:
    """Return the table with any notes in the first row of a last column."""
    if not notes or not len(table):
        return table
    cells = [""] * len(table)
    cells[0] = " ".join(notes)
    return table.assign(Notes=cells)


def _save_table(table: pd.DataFrame, notes: Sequence[str], stem: Path) -> None:
    """Save a table as CSV and as LaTeX. Its notes go with it, since it will be read without the page.

    ``stem`` is the files' path without a suffix, in a folder that exists.
    """
    write_table(_with_notes_column(table, notes), stem.with_suffix(".csv"))
    stem.with_suffix(".tex").write_text(_as_latex(table, notes), encoding="utf-8", errors="replace")


def _save_figure(figure: Figure, stem: str, folder: Path) -> str:
    """Save a figure in the report's folder, and return a URL that holds it, for the page.

    It is saved as ``stem``, in SVG and PDF, in the subfolder for figures, which must exist. The one called
    ``roc`` also gets a PNG beside the page. The figure's layout engine is switched off.
    """
    svg = folder / _FIGURES_FOLDER / f"{stem}.svg"
    # With no dates or random identifiers, each run writes the same bytes. Font type 42 keeps text editable.
    with rc_context({"svg.hashsalt": "", "pdf.fonttype": 42}):
        figure.savefig(svg, metadata={"Date": None, "Creator": None})
        figure.set_layout_engine("none")  # It is laid out now, which takes half of the time.
        figure.savefig(svg.with_suffix(".pdf"), metadata={"CreationDate": None})
    if stem == _ROC:
        figure.savefig(folder / f"{_ROC}.png", dpi=_ROC_DPI)
    return f"data:image/svg+xml;base64,{b64encode(svg.read_bytes()).decode()}"


def _save_exhibit(exhibit: Exhibit, folder: Path, general_notes: Sequence[str]) -> Section:
    """Save an exhibit's files in the report's folder, and return its section with the figures in it.

    ``general_notes`` go with the saved table, before the section's own. The subfolders must exist.
    """
    section = exhibit.section
    if section.table is not None:
        notes = [note for note in (*general_notes, section.notice, *section.notes) if note]
        _save_table(section.table, notes, folder / TABLES_FOLDER / exhibit.name)
    pictures = list(section.pictures)
    for stem, (caption, figure) in exhibit.figures.items():
        pictures.append(Picture(caption, _save_figure(figure, stem, folder)))
    return replace(section, pictures=pictures)


def write_document(
    out: str | Path,
    title: str,
    parts: Sequence[Exhibit | Section],
    files: Mapping[str, pd.DataFrame],
    cautions: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """Write a report folder from parts of your own. All text is plain, and is escaped for each format.

    Args:
        out: The folder. An earlier report there is replaced, and other files are kept.
        title: The page's heading.
        parts: The page's sections, from top to bottom.
        files: Further CSV files, by their paths in the folder, such as ``metrics.csv``.
        cautions: Sentences that qualify every figure. They stand out at the top, and go with each table.
        notes: Likewise, but in small print.
    """
    with REPORT_FOLDER.write(Path(out)) as draft:
        (draft / TABLES_FOLDER).mkdir()
        (draft / _FIGURES_FOLDER).mkdir()
        for name, table in files.items():
            write_table(table, draft / name)
        sections = [Section("", " ".join(cautions), notes=notes)]
        for part in parts:
            if isinstance(part, Exhibit):
                sections.append(_save_exhibit(part, draft, [*cautions, *notes]))
            else:
                sections.append(part)
        write_page(draft / REPORT_FOLDER.marker, title, sections)
