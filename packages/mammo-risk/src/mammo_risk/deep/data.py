"""A cohort as the risk network's Lightning data module."""

from typing import Literal

from lightning import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler, Subset

from mammo_io import InputError, argument
from mammo_io.cohort import Cohort
from mammo_register import Aligner
from mammo_register.networks import next_epoch, own_share, rank_and_processes
from mammo_risk.censoring import Censoring
from mammo_risk.deep.inputs import Inputs
from mammo_risk.deep.nn.encoder import Encoder
from mammo_risk.deep.samples import Batch, Samples
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.predictions import outcomes_of

__all__ = ["Batch", "RiskData", "check_outcomes"]


class RiskData(LightningDataModule):
    """`Batch`es of the training and validation women whose outcome is known.

    The loaders share the work among processes themselves: give a Trainer ``use_distributed_sampler=False``.

    Args:
        cohort: Its test women are not read.
        settings: The same as the module's.
        aligner: For image-level alignment. By default it is the method that needs no training.
        inputs: The risk factors and bilateral scores, if they are fitted already.
        encoder: ``module.network.encoder``. If it is frozen, each image is then encoded only once.

    Attributes:
        inputs: What the model takes besides images.
        samples: Those of both splits.
        outcomes: A row of ``cohort.exams`` for each sample.
        women: Each sample's woman. Identifiers that share a picture count as one.
        train: The numbers of the samples to train on.
        validation: The numbers of those to validate on.
    """

    def __init__(
        self,
        cohort: Cohort,
        settings: RiskSettings,
        aligner: Aligner | None = None,
        inputs: Inputs | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        super().__init__()
        check_outcomes(cohort)
        cohort = cohort.only("train", "validation")
        self.settings = settings
        self.inputs = inputs or Inputs.fit(cohort, settings)
        self.samples = Samples(cohort, settings, aligner, self.inputs, encoder)
        self.outcomes = outcomes_of(self.samples.table, cohort)
        self.women = cohort.women_of(self.outcomes.patient_id)
        known = self.outcomes.dropna(subset=outcome_column(cohort))
        self.train = known.index[known.split == "train"].tolist()
        self.validation = known.index[known.split == "validation"].tolist()
        if outcome_column(cohort) == "label":
            self.samples.label_cases(self.outcomes.label.to_numpy(float))
        else:
            self.samples.label(self.outcomes, Censoring.of(known.loc[self.train]))

    def train_dataloader(self) -> DataLoader:
        """Return this process's share of the training samples, shuffled anew in each epoch."""
        rank, processes = rank_and_processes()
        order: DistributedSampler[int] = DistributedSampler(
            Subset(self.samples, self.train), processes, rank, seed=self.settings.seed
        )
        order.set_epoch(next_epoch(self.trainer))
        return self.samples.batches(self.train, order)

    def val_dataloader(self) -> DataLoader:
        """Return this process's share of the validation samples, in order."""
        return self.samples.batches(self.validation, own_share(len(self.validation)))


def outcome_column(cohort: Cohort) -> Literal["event", "label"]:
    """Return the column of ``cohort.exams`` that marks a case: with times, or as a case-control label."""
    return "event" if "event" in cohort.exams else "label"


def check_outcomes(cohort: Cohort) -> None:
    """Refuse a cohort from which no risk can be learned.

    Args:
        cohort: It needs follow-up times and a training woman with a diagnosis, or labels of both kinds.
    """
    column = outcome_column(cohort)
    if column not in cohort.exams:
        raise InputError(f"the cohort has no outcomes; index it again with {argument('outcomes')}")
    outcomes = cohort.only("train").exams[column]
    if not (outcomes == 1).any():
        raise InputError("no training woman has a diagnosis; index more women")
    if column == "label" and not (outcomes == 0).any():
        raise InputError("every training woman is a case; index some controls too")
