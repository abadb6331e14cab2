"""One woman under two identifiers, and a model's memory of her."""

import numpy as np
import pandas as pd
import pytest
from samples import dicom, phantom, save
from scipy.sparse.csgraph import connected_components

from mammo_io import InputError
from mammo_io.cohort import IndexSettings, index
from mammo_io.cohort.twins import twins_of
from mammo_io.image.digests import pixel_digest
from mammo_io.models import ModelCard, TrainedOn, read_model, save_model


class Card(ModelCard):
    kind: str = "test"


def export(folder, prefix, seeds, change=lambda pixels: pixels):
    for seed in seeds:
        for side, offset in (("L", 0), ("R", 1000)):
            pixels = np.ascontiguousarray(change(phantom(seed + offset).pixels >> 4))
            dataset = dicom(pixels, PatientID=f"{prefix}{seed}", ImageLaterality=side)
            save(dataset, folder / f"{prefix}{seed}{side}")


def splits_of(cohort):
    return cohort.exams.set_index("patient_id").split


def test_the_digest_is_what_stored_models_expect():
    rows, columns = np.indices((300, 200))
    assert pixel_digest((rows * columns * 7919 + rows**2) % 4096) == "7a28e36ca8bedb5c"


@pytest.mark.parametrize("change", [np.fliplr, np.flipud, np.transpose, lambda p: 4095 - p, lambda p: p * 16])
def test_a_picture_is_recognised_in_another_form(change):
    pictures = [phantom(seed, (131, 90)).pixels >> 4 for seed in range(20)]
    digests = [pixel_digest(pixels) for pixels in pictures]
    assert [pixel_digest(change(pixels)) for pixels in pictures] == digests and len(set(digests)) == 20


def test_chains_of_shared_pictures_are_followed():
    rng = np.random.default_rng(0)
    women = np.repeat(np.arange(100, 160), 2)
    pictures = rng.permutation(np.repeat(np.arange(120), 2))[:120]
    found = twins_of(pd.DataFrame({"patient_id": women.astype(str), "pixel_digest": pictures}))
    has = pd.crosstab(women, pictures)
    _, group = connected_components((has @ has.T).to_numpy())
    groups = pd.Series(has.index.astype(str)).groupby(group)
    assert found == {woman: hers.min() for _, hers in groups if len(hers) > 1 for woman in hers}
    assert groups.size().max() > 3


def test_a_copy_joins_her_split_also_when_it_comes_later(tmp_path):
    export(tmp_path / "in", "b", range(12))
    before = splits_of(index(tmp_path / "in", tmp_path / "grown"))
    export(tmp_path / "in", "a", range(12), np.fliplr)
    grown = splits_of(index(tmp_path / "in", tmp_path / "grown"))
    assert grown[before.index].equals(before)
    for splits in (grown, splits_of(index(tmp_path / "in", tmp_path / "new"))):
        assert splits.filter(like="a").tolist() == splits.filter(like="b").tolist()
        assert splits.nunique() == 3


def test_a_split_that_parts_a_woman_from_her_copy_is_refused(tmp_path):
    export(tmp_path / "in", "a", [0])
    export(tmp_path / "in", "b", [0])
    (tmp_path / "o.csv").write_text("patient_id,label,split\na0,1,train\nb0,1,test")
    with pytest.raises(InputError, match="they are one woman"):
        index(tmp_path / "in", tmp_path / "c", tmp_path / "o.csv")


def test_a_model_knows_its_women_by_their_pixels_alone(tmp_path):
    export(tmp_path / "in", "a", range(10))
    cohort = index(tmp_path / "in", tmp_path / "c")
    save_model(tmp_path / "m", Card(trained_on=TrainedOn.of(cohort)), {"weight": np.zeros(1)})
    card, weights = read_model(tmp_path / "m", Card)
    assert list(weights) == ["weight"]
    used = cohort.exams.patient_id[cohort.exams.split != "test"]

    export(tmp_path / "renamed", "b", range(10))
    renamed = index(tmp_path / "renamed", tmp_path / "d", settings=IndexSettings(seed=5))
    assert card.trained_on.seen_women(renamed) == set(used.str.replace("a", "b"))
    assert len(card.trained_on.new_part(renamed).exams) == 10 - len(used)

    export(tmp_path / "namesakes", "a", range(10), lambda pixels: np.roll(pixels, 3, axis=0))
    namesakes = index(tmp_path / "namesakes", tmp_path / "e")
    assert namesakes.info.fingerprint == cohort.info.fingerprint
    assert len(card.trained_on.new_part(namesakes).exams) == 10
