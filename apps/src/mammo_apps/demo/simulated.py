"""The demo's simulated part: both papers' models, briefly trained."""

from pathlib import Path

import click
import pandas as pd

from mammo_io.cohort import Cohort, index, read_row
from mammo_io.pages import Picture, Section
from mammo_io.simulate import SimulationSettings, simulate
from mammo_io.tables import write_table
from mammo_register import register
from mammo_register.figures import overview
from mammo_risk import train_bilateral, train_risk

_EPOCHS = 6


def _registration_section(test: Cohort) -> Section:
    """Align the first two left MLO images of the first woman who has several. There must be one."""
    left_obliques = test.images.query("laterality == 'L' and view == 'MLO'")
    repeated = left_obliques[left_obliques.duplicated("patient_id", keep=False)]
    prior, current = map(read_row, repeated.head(2).itertuples())  # The rows are in order of woman and date.
    registration = register(current, prior)
    caption = (
        "The first test woman with two exams. Correlation inside the breast goes from "
        "{breast_ncc_before:.2f} to {breast_ncc_final:.2f}.".format(**registration.quality)
    )
    return Section("Simulated: aligning a prior", pictures=[Picture.of(caption, overview(registration))])


def simulated_sections(folder: Path, women: int) -> tuple[list[Section], dict[str, pd.DataFrame]]:
    """Simulate this many women and train both models on them, writing everything to ``folder``.

    Returns the report's sections, and each model's predictions for the test women by its name.
    """
    click.echo(f"Simulating and indexing {women} women")
    simulate(folder / "source", SimulationSettings(women=women))
    cohort = index(folder / "source/dicom", folder / "cohort", folder / "source/outcomes.csv")
    click.echo("Training the bilateral model")
    bilateral = train_bilateral(cohort, folder / "bilateral", overwrite=True, horizon_years=5)
    click.echo("Aligning the priors, and training the longitudinal model")
    longitudinal = train_risk(cohort, folder / "longitudinal", overwrite=True, preset="small", epochs=_EPOCHS)

    click.echo("Scoring the test women")
    test = cohort.only("test")
    predictions = {}
    for name, model in (("bilateral", bilateral), ("longitudinal", longitudinal)):
        predictions[name] = model.predict(test).drop(columns="files")
        write_table(predictions[name], folder / f"{name}.csv")
    described = Section(
        "Simulated: the cohort",
        notice="Everything from here on is simulated: the images, the women and their outcomes.",
        paragraphs=[
            "Risk depends on age, density, asymmetry and a growing patch, and cancer is far commoner than in "
            "screening. The network trains for a few epochs, to show the steps and not to rank the models. "
            "The figures below are for the test women."
        ],
        table=cohort.summary().rename(columns={"cases": "women with cancer"}).rename(columns=str.capitalize),
    )
    return [described, _registration_section(test)], predictions
