"""Every setting of the automatic procedure, in one value that a result stores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from evidence_fw.predictive.classes import MODERATION


@dataclass(frozen=True)
class Policy:
    """What is added to MacKay's procedure. docs/theory.md gives the reasons, and
    docs/benchmarks.md what each part gains. Zero or false turns a part off."""

    # Before any model (preparation.py and pilot.py)
    wild_gap: float = 4.0  # a cell this many ranges beyond the others is a slip, taken as missing
    gaps: bool = True  # fill a missing input from the others, and allow for not knowing it
    copies: bool = True  # copies of a row count for what they add, and weights are relative
    bounds: bool = True  # a target that was never negative stays at zero or above
    powers: tuple[float, ...] = (0.5, 0.0)  # target warps tried beside none; zero is the logarithm
    input_warps: bool = True  # try an asinh on the skewed inputs
    noise_models: bool = True  # try heavy tails, counts, mixtures and correlated noise
    clear_lead: float = 2.0  # nats by which a warp or a noise model must beat the plainer one
    pilot_rows: int = 200
    pilot_cycles: int = 6
    linear_pilot_inputs: int = 300  # up to so many, a linear model has a say in the warps too

    # The members (committee.py)
    folds: int = 4  # each member sets its hyperparameters without one; zero for a single network
    fold_rows: int = 2500  # the most rows in a fold
    kernel_rows: int = 2500  # the most rows that a kernel model takes
    kernel_tuning_rows: int = 400  # or a third of the rows, if that is more
    kernel_cycles: int = 10
    add_back_rounds: int = 10  # of training on all the rows at fixed alpha, after a whole fold
    search_seconds: float = 0.3  # of estimated work, for one network beside a kernel model
    haste: tuple[int, float] = (3, 4e-3)  # their patience and tolerance beside a kernel model
    lone_search_seconds: float = 2.5  # the same where networks are all that there is
    trees: int = 64  # in the forest, when the target is a class
    search_rows: int = 10_000  # with many more, networks are compared on a sample of this size
    input_charge: bool = True  # ARD pays for each input, and every model for its alphas
    refund: float = 1.5  # nats for each well-determined weight, when a committee picks its sizes
    hopeless: float = 0.4  # nats of evidence a row, behind which a line or a restart is dropped
    promising_share: float = 0.6  # that a family of networks needs for another to be trained
    network_families: int = 2  # how many of the best networks get a member for each fold
    committee_seconds: float = 40.0  # of estimated work; costly networks get fewer members
    rounding: bool = True  # train on rounded values, so that a change of units changes nothing

    # Their prediction (stacking.py)
    prior_rows: float = 1.0  # that each family has to its name before the data share them out
    outclassed: float = 0.7  # nats behind another family on a typical row, for no share at all
    least_share: float = 0.04  # a family with less weight is dropped
    calibration: float = 0.3  # the prior standard deviation of the log of the one width factor
    tail: float = 0.002  # the weight of a broad component, for a row that defies every member
    moderation: float = MODERATION  # how far uncertain logits are shrunk; MacKay has pi / 8
    doubt_distance: float = 0.5  # ranges outside the data at which classes are half base rate

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> "Policy":
        """From a result, which another release may have written."""
        known = {field.name for field in fields(cls)} & set(values)
        stored = cls(**{name: values[name] for name in known})
        return replace(stored, powers=tuple(stored.powers), haste=(*stored.haste,))

    def plain(self) -> "Policy":
        """One network with Gaussian noise, on the table as it is."""
        return replace(
            self,
            wild_gap=0,
            gaps=False,
            copies=False,
            bounds=False,
            powers=(),
            input_warps=False,
            noise_models=False,
            folds=0,
            refund=0,
            tail=0,
        )

    def classic(self) -> "Policy":
        """Nothing added."""
        return replace(
            self.plain(),
            search_rows=0,
            input_charge=False,
            rounding=False,
            calibration=0,
            moderation=math.pi / 8,
            doubt_distance=0,
        )
