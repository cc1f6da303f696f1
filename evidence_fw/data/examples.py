"""Built-in tables. Each is the same on every call, and has its target in the last column."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from evidence_fw.errors import InputError


def sine(random: np.random.Generator) -> pd.DataFrame:
    """A sine with noise of 0.1, and a gap in the inputs where the error bars should widen."""
    x = np.concatenate([random.uniform(0, 0.4, 50), random.uniform(0.6, 1, 50)])
    return pd.DataFrame({"x": x, "y": np.sin(2 * np.pi * x) + random.normal(0, 0.1, 100)})


def ard(random: np.random.Generator) -> pd.DataFrame:
    """Three inputs: the cause of the target, a noisy copy of it, and one that is unrelated."""
    cause = random.uniform(0, 1, 200)
    return pd.DataFrame(
        {
            "relevant": cause,
            "noisy_copy": cause + random.normal(0, 0.05, 200),
            "irrelevant": random.normal(0.5, 0.2, 200),
            "y": np.sin(2 * np.pi * cause) + random.normal(0, 0.1, 200),
        }
    )


def inverse(random: np.random.Generator) -> pd.DataFrame:
    """The inverse of x = t + 0.3 sin(2 pi t), which has three branches in the middle."""
    t = random.uniform(0, 1, 500)
    x = t + 0.3 * np.sin(2 * np.pi * t) + random.uniform(-0.1, 0.1, 500)
    return pd.DataFrame({"x": x, "t": t})


def diabetes(random: np.random.Generator) -> pd.DataFrame:
    """Disease progression in 442 patients (Efron et al. 2004), as scikit-learn bundles it."""
    from sklearn.datasets import load_diabetes

    frame = load_diabetes(as_frame=True, scaled=False).frame
    return frame.rename(columns={"target": "progression"})


def moons(random: np.random.Generator) -> pd.DataFrame:
    """Two interleaved half circles, for classification."""
    angle, upper = random.uniform(0, np.pi, 300), np.arange(300) % 2 == 0
    arc = np.array([np.cos(angle), np.sin(angle)])
    x1, x2 = np.where(upper, arc, [[1], [0.5]] - arc) + random.normal(0, 0.2, arc.shape)
    return pd.DataFrame({"x1": x1, "x2": x2, "moon": np.where(upper, "upper", "lower")})


EXAMPLES: dict[str, Callable[[np.random.Generator], pd.DataFrame]] = {
    make.__name__: make for make in (sine, ard, inverse, diabetes, moons)
}


def example_table(name: str) -> pd.DataFrame:
    if name not in EXAMPLES:
        raise InputError(f"data.example is {name!r}; choose from {', '.join(EXAMPLES)}.")
    return EXAMPLES[name](np.random.default_rng(0))
