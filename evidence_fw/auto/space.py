"""The models that a search may try, and which lie next to which."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from evidence_fw.auto.candidates import Candidate
from evidence_fw.likelihoods import Likelihood
from evidence_fw.network import Network

# Each has about twice the weights of the one before. None is the constant model.
SIZES: tuple[tuple[int, ...] | None, ...] = (
    None,
    (),
    (3,),
    (8,),
    (6, 6),
    (12, 12),
    (18, 18),
    (27, 27),
)
FIRST_SIZES, FIRST_LIKELIHOODS = 5, 3  # always tried; the rest only on the way up
LARGEST_SIDE = 2000  # of a matrix that the search is willing to factorise in every cycle


@dataclass(frozen=True)
class Choices:
    """What the user has fixed; None leaves a choice to the evidence."""

    hidden: tuple[int, ...] | None
    activation: str
    prior: str | None
    n_members: int | None
    likelihoods: tuple[Likelihood, ...]  # simplest first
    input_names: tuple[str, ...]
    alpha: float = 1.0


class Cell(NamedTuple):
    size: int
    likelihood: int
    prior: int = 0
    from_mean: bool = False


@dataclass(frozen=True)
class Space:
    """A grid over the network's size, the likelihood and the prior."""

    choices: Choices
    n_rows: int  # distinct ones
    n_counted: float
    may_use_kronecker: bool

    @cached_property
    def needs_kronecker(self) -> bool:
        """Whether even small networks are too large to factorise, for many inputs and rows."""
        if not self.may_use_kronecker or self.choices.hidden is not None:
            return False
        return any(self._side(self._network(size, 0, 1)) > LARGEST_SIDE for size in ((), (8,)))

    def candidate(self, cell: Cell) -> Candidate:
        choices = self.choices
        network = self._network(
            self._sizes[cell.size], cell.likelihood, 4 if self.needs_kronecker else 1
        )
        likelihood, prior = choices.likelihoods[cell.likelihood], self._priors[cell.prior]
        return Candidate(
            network, likelihood, prior, choices.input_names, choices.alpha, cell.from_mean
        )

    def first(self) -> list[Cell]:
        sizes = range(min(FIRST_SIZES, len(self._sizes)))
        likelihoods = range(min(FIRST_LIKELIHOODS, len(self.choices.likelihoods)))
        cells = [Cell(size, likelihood) for size in sizes for likelihood in likelihoods]
        cells.append(Cell(1, 0, prior=1))
        if self.choices.likelihoods[0].learns_noise and self._sizes[sizes[-1]]:
            cells.append(Cell(sizes[-1], 0, from_mean=True))
        return list(filter(self._is_allowed, cells))

    def beyond(self, cell: Cell) -> list[Cell]:
        """One size larger, and one component more."""
        cells = [cell._replace(size=cell.size + 1), cell._replace(likelihood=cell.likelihood + 1)]
        return list(filter(self._is_allowed, cells))

    def with_other_prior(self, cell: Cell) -> list[Cell]:
        return list(filter(self._is_allowed, [cell._replace(prior=1 - cell.prior)]))

    def grown(self, cell: Cell) -> Cell:
        larger = cell._replace(size=cell.size + 1)
        return larger if self._is_allowed(larger) else cell

    @property
    def _sizes(self) -> tuple[tuple[int, ...] | None, ...]:
        if not self.choices.input_names:
            return (None,)
        return SIZES if self.choices.hidden is None else (self.choices.hidden,)

    @property
    def _priors(self) -> tuple[str, ...]:
        if self.choices.prior:
            return (self.choices.prior,)
        is_open = self.choices.hidden is None and len(set(self.choices.input_names)) > 1
        return ("ard", "layer") if is_open else ("ard",)

    def _network(self, size: tuple[int, ...] | None, likelihood: int, stretch: float) -> Network:
        choices = self.choices
        if size and choices.hidden is None:  # many targets or classes need more units between them
            stretch *= max(1, choices.likelihoods[0].n_targets / 3) ** 0.5
            size = tuple(round(stretch * width) for width in size)
        n_inputs = 0 if size is None else len(choices.input_names)
        n_outputs = choices.likelihoods[likelihood].n_outputs
        return Network(n_inputs, size or (), n_outputs, choices.activation)

    def _side(self, network: Network) -> int:
        return min(network.n_weights, self.n_rows * network.n_outputs)

    def _is_allowed(self, cell: Cell) -> bool:
        limits = map(len, (self._sizes, self.choices.likelihoods, self._priors))
        if any(index >= limit for index, limit in zip(cell[:3], limits, strict=True)):
            return False
        network = self.candidate(cell).network
        if cell.prior and not network.n_inputs:
            return False
        if cell.likelihood and 5 * network.n_outputs > self.n_counted:
            return False
        if self.choices.hidden is not None:
            return True
        # Only weights past the first layer count against the rows: ARD prunes those of the inputs.
        inner_weights = network.n_weights - network.spans[0].stop
        supported = max(self.n_counted / 2, min(2 * self.n_counted, 600))
        is_justified = cell.size < FIRST_SIZES or inner_weights <= supported
        return is_justified and (self.needs_kronecker or self._side(network) <= LARGEST_SIDE)
