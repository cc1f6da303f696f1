"""One model that the evidence may choose, and how a fresh network of that kind starts."""

from dataclasses import dataclass, replace

import numpy as np

from evidence_fw.likelihoods import Likelihood
from evidence_fw.model import Data, Model
from evidence_fw.network import Network
from evidence_fw.priors import make_prior

# Training smooths a rough start readily, but seldom finds fine detail from a smooth one.
FIRST_LAYER_GAIN = 2.0


@dataclass(frozen=True)
class Candidate:
    network: Network
    likelihood: Likelihood  # with beta at its starting value
    prior: str
    input_names: tuple[str, ...]
    alpha: float = 1.0  # at the start

    @property
    def label(self) -> str:
        network = self.network
        if network.hidden:
            parts = [f"{'-'.join(map(str, network.hidden))} {network.activation}"]
        else:
            parts = ["linear" if network.n_inputs else "constant"]
        if n_components := getattr(self.likelihood, "n_components", None):
            parts.append(f"{n_components} component{'s' * (n_components > 1)}")
        if network.n_inputs:
            parts.append(f"{self.prior} prior")
        return ", ".join(parts)

    def start(self, data: Data, rng: np.random.Generator) -> Model:
        weights = self.network.random_weights(rng)
        layers = self.network.layers(weights)
        layers[0] *= FIRST_LAYER_GAIN if self.network.hidden else 0
        last = layers[-1]
        last[:, :-1] *= 0.3
        last[:, -1] = self.likelihood.starting_biases(data.y, rng)
        prior = make_prior(self.prior, self.network, self.input_names, self.likelihood.output_names)
        prior = replace(prior, alpha=self.alpha * prior.alpha)
        return Model(self.network, self.likelihood, prior, weights)
