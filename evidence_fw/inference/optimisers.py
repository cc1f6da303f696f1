"""Ways to lower the loss at fixed alpha and beta. Each call is one cycle's training."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from evidence_fw.arrays import Array
from evidence_fw.curvature import Curvature
from evidence_fw.inference.schedule import Schedule
from evidence_fw.model import Model
from evidence_fw.rows import Data

OPTIMISERS = ("lm", "lbfgs", "adam")
MEMORY = 20  # of past steps, for L-BFGS corrections


class Optimiser(Protocol):
    def __call__(self, model: Model, data: Data, curvature: Curvature) -> Model: ...


def make_optimiser(
    schedule: Schedule, form: str, model: Model, data: Data, rng: np.random.Generator
) -> Optimiser:
    name = schedule.optimizer
    if name == "auto":
        name = "adam" if form == "kronecker" else "lbfgs" if schedule.to_minimum else "lm"
    if name == "adam":
        return Adam(model, rng, steps=5000 if schedule.to_minimum else 300)
    if name == "lbfgs":
        return LBFGS(steps=2000 if schedule.to_minimum else 40)
    # With few rows to a weight, long training at stale hyperparameters would fit the noise.
    steps = int(np.clip(2 * data.counts.sum() / model.network.n_weights, 4, 30))
    return LevenbergMarquardt(model, data, steps=300 if schedule.to_minimum else steps)


class LevenbergMarquardt:
    """A damped Newton step on the curvature that the evidence needs anyway.

    A factorisation costs far more than a gradient, so a step that overshoots is shortened, not
    solved again, and the factor then serves further steps with L-BFGS corrections.
    """

    def __init__(self, model: Model, data: Data, steps: int) -> None:
        self.steps = steps
        self.damping = 0.1 * data.counts.sum() if model.network.hidden else 0.0

    def __call__(self, model: Model, data: Data, curvature: Curvature) -> Model:
        damped = replace(model.prior, alpha=model.prior.alpha + self.damping)
        solve = curvature.posterior(replace(model, prior=damped)).solve
        loss, gradient = model.loss_and_gradient(data)
        secants: list[tuple[Array, Array]] = []
        for index in range(self.steps):
            step = -_quasi_newton(gradient, secants, solve)
            promised = -0.5 * float(gradient @ step)
            if promised < 1e-13 * (1 + abs(loss)):
                break
            for shortening in range(12):
                trial = replace(model, weights=model.weights + step)
                new_loss, new_gradient = trial.loss_and_gradient(data)
                if index == shortening == 0:
                    self._adapt((loss - new_loss) / promised)
                if new_loss < loss:
                    break
                step = 0.4 * step
            else:
                break
            if step @ (change := new_gradient - gradient) > 0:
                secants = [*secants[-MEMORY:], (step, change)]
            model, loss, gradient = trial, new_loss, new_gradient
        return model

    def _adapt(self, achieved_share: float) -> None:
        if achieved_share > 0.6:
            self.damping /= 3
        elif not achieved_share > 0.2:
            self.damping = max(3 * self.damping, 1e-3)


def _quasi_newton(
    gradient: Array, secants: list[tuple[Array, Array]], solve: Callable[[Array], Array]
) -> Array:
    """The L-BFGS inverse Hessian times `gradient`, starting from `solve`."""
    shares = []
    for step, change in reversed(secants):
        shares.append(step @ gradient / (step @ change))
        gradient = gradient - shares[-1] * change
    result = solve(gradient)
    for (step, change), share in zip(secants, reversed(shares), strict=True):
        result = result + (share - change @ result / (step @ change)) * step
    return result


class LBFGS:
    """SciPy's L-BFGS, which needs no curvature."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def __call__(self, model: Model, data: Data, curvature: Curvature | None = None) -> Model:
        from scipy.optimize import minimize  # slow to import, and the default does not need it

        found = minimize(
            lambda weights: replace(model, weights=weights).loss_and_gradient(data),
            model.weights,
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": self.steps, "ftol": 1e-14, "gtol": 1e-8},
        )
        return replace(model, weights=found.x)


class Adam:
    """Adam on small batches in single precision, for networks too large to factorise."""

    BATCH, RATE, DECAYS = 256, 8e-3, (0.9, 0.999)

    def __init__(self, model: Model, rng: np.random.Generator, steps: int) -> None:
        self.rng, self.steps, self.taken = rng, steps, 0
        self.mean, self.square = np.zeros((2, len(model.weights)), np.float32)

    def __call__(self, model: Model, data: Data, curvature: Curvature) -> Model:
        weights, (fast, slow) = model.weights.astype(np.float32), self.DECAYS
        precision = model.prior.precision.astype(np.float32)
        data = replace(data, x=np.ascontiguousarray(data.x, np.float32))  # quick to draw rows from
        for step in range(self.steps):
            batch = data.standing_for_all(self.rng.integers(len(data), size=self.BATCH))
            trace = model.network.forward(weights, batch.x)
            _, slopes = model.likelihood.loss_and_gradient(trace.outputs, batch)
            gradient = trace.gradient((batch.counts[:, None] * slopes).astype(np.float32))
            gradient += precision * weights
            self.taken += 1
            self.mean += (1 - fast) * (gradient - self.mean)
            self.square += (1 - slow) * (gradient * gradient - self.square)
            # The rate falls to zero within each cycle, so that the evidence is read at rest.
            rate = self.RATE * (1 - step / self.steps)
            rate *= (1 - slow**self.taken) ** 0.5 / (1 - fast**self.taken)
            weights -= rate * self.mean / (np.sqrt(self.square) + 1e-8)
        return replace(model, weights=weights.astype(float))
