"""Public data sets as their owners lay them out."""

from pathlib import Path

from mammo_io.cohort.datasets import cbis_ddsm, csaw_cc, embed, mirai, rsna, vindr
from mammo_io.cohort.datasets.release import Release
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import Source
from mammo_io.tables import check_aliases

_ADAPTERS = {
    "embed": embed.load,
    "csaw-cc": csaw_cc.load,
    "rsna": rsna.load,
    "vindr": vindr.load,
    "cbis-ddsm": cbis_ddsm.load,
    "mirai": mirai.load,
}


def dataset_source(source: Path, skip: Path, outcomes: Path | None, settings: IndexSettings) -> Source:
    """Return the files and outcomes of the data set that ``settings.dataset`` names.

    The arguments are those of `Release`.
    """
    release = Release(source, skip, outcomes, settings)
    load = _ADAPTERS[str(settings.dataset)]
    offered = load(release)
    check_aliases(settings.columns, release.tables)
    return offered
