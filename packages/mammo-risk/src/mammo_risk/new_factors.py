"""Risk factors that come in a table of their own, beside the images that are to be scored."""

from pathlib import Path

from mammo_io.cohort import AnySource, Outcomes
from mammo_io.tables import check_aliases, read_table
from mammo_risk.factors import read_factors


def read_given_factors(
    path: Path, names: list[str], aliases: list[tuple[str, str]], source: AnySource
) -> tuple[Outcomes, list[tuple[str, str]]]:
    given, table = read_factors(path, names, aliases)
    is_manifest = isinstance(source, str | Path) and Path(source).is_file()
    manifest = [read_table(Path(str(source)), ["path"], aliases=aliases)] if is_manifest else []
    its = [pair for pair in aliases if any(m.has_header(pair[1]) for m in manifest)]
    check_aliases([pair for pair in aliases if pair not in its], [table])
    return given, its
