"""Density against radiologists' grades and outlines, each woman scored by weights that never saw her."""

import cv2
import numpy as np
import pandas as pd
from fit_density import fit_model, sampled_images
from joblib import Parallel, delayed
from real_images import DISTURBANCES, open_image, outlined_tissue, with_disturbed_copies
from sklearn.metrics import cohen_kappa_score

from mammo_features import measure_density
from mammo_features.density.model import CLASSES
from mammo_io import InputError
from mammo_io.tables.records import records

FOLDS = 5
SCHEMES = {"fold": "Five folds by woman", "source": "That source left out"}
GRADED = ("INbreast", "RSNA", "mini-MIAS")


def with_folds(images):
    women = images.drop_duplicates("woman").sample(frac=1, random_state=2027)
    women = women.sort_values(["source", "grade"], kind="stable")
    return images.assign(
        fold=images.woman.map(dict(zip(women.woman, np.arange(len(women)) % FOLDS, strict=True)))
    )


def _measure(row, models):
    cv2.setNumThreads(1)
    image = open_image(row)
    results = []
    for scheme, model in models.items():
        result = {"Index": row.Index, "scheme": scheme}
        try:
            density = measure_density(image, model=model)
        except InputError as error:
            results.append(result | {"note": error.cause})
            continue
        result |= {"percent": density.percent, "note": density.note}
        if density.density_class:
            result["class"] = CLASSES.index(density.density_class)
        if row.source == "DDSM" and not row.disturbance:
            outlined, result["outlined"] = outlined_tissue(row)
            result["dice"] = 2 * (outlined & density.dense).sum() / (outlined.sum() + density.dense.sum())
        results.append(result)
    return results


def held_out_densities(images):
    """Return a row for each image and scheme, and each scheme's models by what they leave out."""
    images = with_folds(images)
    samples = sampled_images(images)
    models = {
        scheme: {
            left_out: fit_model(samples[samples[scheme] != left_out]) for left_out in images[scheme].unique()
        }
        for scheme in SCHEMES
    }
    images = with_disturbed_copies(images, every=6)
    jobs = (
        delayed(_measure)(row, {scheme: models[scheme][getattr(row, scheme)] for scheme in SCHEMES})
        for row in records(images)
    )
    results = pd.DataFrame([result for both in Parallel(-1)(jobs) for result in both])
    return results.join(images, on="Index"), models


def concordance(first, second):
    """Return Lin's coefficient."""
    spread = first.var(ddof=0) + second.var(ddof=0) + (first.mean() - second.mean()) ** 2
    return 2 * first.cov(second, ddof=0) / spread


def _agreement(images, differing, shared):
    """Correlate the first images of each exam that differ in one column and share another."""
    pairs = images[images.view != "AT"].groupby(["exam", shared, differing]).percent.first().unstack()
    return pairs.corr().iloc[0, 1]


def figures(rows, scheme, models):
    """Return the figures of one scheme, by name."""
    images = rows[rows.disturbance == ""]
    found = {}
    for source in GRADED:
        women = images[images.source == source].groupby("woman")
        women = women.agg(
            percent=("percent", "mean"), grade=("grade", "first"), model=(scheme, "first")
        ).dropna()
        found[f"Spearman with the grade, {source} ({len(women)} women)"] = women.percent.corr(
            women.grade, "spearman"
        )
        if source == "mini-MIAS":  # Its three grades are not these four classes.
            continue
        classes = [CLASSES.index(models[row.model].density_class(row.percent)) for row in women.itertuples()]
        found[f"Quadratic kappa by woman, {source}"] = cohen_kappa_score(
            classes, women.grade, weights="quadratic"
        )
        single = images[images.source == source].dropna(subset=["class", "grade"])
        found[f"Quadratic kappa by image, {source}"] = cohen_kappa_score(
            single["class"], single.grade, weights="quadratic"
        )
    films = images[images.source == "DDSM"]
    found["Lin's concordance with the DDSM outlines"] = concordance(films.percent, films.outlined)
    found["Dice with the DDSM outlines"] = films.dice.mean()
    found["Left against right, all"] = _agreement(images, "laterality", "view")
    for source in GRADED:
        found[f"Left against right, {source}"] = _agreement(
            images[images.source == source], "laterality", "view"
        )
    for source in GRADED[:2]:
        found[f"CC against MLO, {source}"] = _agreement(images[images.source == source], "view", "laterality")
    views = images[images.source == "RSNA"].groupby(["exam", "laterality", "view"]).percent
    repeats = views.agg(["first", "last", "count"]).query("count > 1")
    found[f"Repeated views, RSNA ({len(repeats)})"] = repeats["first"].corr(repeats["last"])
    moved = (rows.percent - rows.path.map(images.set_index("path").percent)).abs()
    for name in DISTURBANCES:
        by_source = moved[rows.disturbance == name].groupby(rows.source).mean()
        found[f"Points moved by {name}"] = moved[rows.disturbance == name].mean()
        found[f"Points moved by {name}, in the worst source"] = by_source.max()
    return found


def print_density(images):
    rows, models = held_out_densities(images)
    table = pd.DataFrame({name: figures(rows[rows.scheme == name], name, models[name]) for name in SCHEMES})
    print(f"| Measure | {' | '.join(SCHEMES.values())} |\n| --- | --- | --- |")
    for name, (first, second) in table.iterrows():
        print(f"| {name} | {first:.3f} | {second:.3f} |")

    plain = rows[(rows.scheme == "fold") & (rows.disturbance == "")]
    means = plain.groupby(["source", "grade", "woman"]).percent.mean().groupby(["source", "grade"]).mean()
    print("\n| Mean percent density | Lowest grade | Second | Third | Fourth |\n" + "| --- " * 5 + "|")
    for source, by_grade in means.unstack().iterrows():
        print(f"| {source} | {' | '.join('' if np.isnan(mean) else f'{mean:.0f}' for mean in by_grade)} |")
    films = plain[plain.source == "DDSM"]
    print(f"\nDDSM: {films.percent.mean():.0f}% dense on average, and {films.outlined.mean():.0f}% outlined.")
    measured = plain.groupby("woman").percent.count() > 0
    print(f"{measured.sum()} of {len(measured)} women have a value.")
    print(f"{plain.percent.count()} of {len(plain)} images have one, with these notes:")
    for note, count in plain.note[plain.note != ""].value_counts().items():
        print(f"- {count} × {note}")
