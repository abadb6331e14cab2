"""A folder of DICOMs, and the cohort that it gives."""

from samples import dicom, save

from mammo_io.cohort import Cohort, IndexSettings, index


def add_exam(folder, woman, day, **tags):
    return save(dicom(PatientID=woman, StudyDate=day, **tags), folder / "in" / f"{woman}-{day}")


def indexed(folder, outcomes=None, **settings):
    if outcomes:
        (folder / "outcomes.csv").write_text(outcomes)
    index(folder / "in", folder / "c", outcomes and folder / "outcomes.csv", IndexSettings(**settings))
    return Cohort.load(folder / "c")


def reasons(cohort):
    return {path.rsplit("/")[-1]: reason for path, reason in cohort.excluded.to_numpy()}
