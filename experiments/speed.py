"""Speed beside laplace-torch, in one run, in float64, with the same threads allowed.

python experiments/speed.py UCI_FOLDER [--parts curvature prediction fits]
"""

import argparse
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from peers import Batches, torch_network, tuned_laplace
from uci import METHODS, evaluate, ours, splits

import evidence_fw as ef
from evidence_fw.curvature.hessian import data_hessian
from evidence_fw.likelihoods.gaussian import Gaussian
from evidence_fw.likelihoods.mixture import Mixture
from evidence_fw.model import Model
from evidence_fw.network import Network
from evidence_fw.priors import make_prior
from evidence_fw.rows import Data

RNG = np.random.default_rng(0)
N_SPLITS = 6


def seconds(work, repeat=5):
    return min(timeit.repeat(work, number=1, repeat=repeat))


def show(work, own, peer, other):
    print(f"| {work} | {own:.3g} s | {peer} | {other:.3g} s | {other / own:.2f} |", flush=True)


def random_problem(n_rows, n_inputs, hidden, likelihood):
    network = Network(n_inputs, hidden, likelihood.n_outputs)
    prior = make_prior("single", network, ["x"] * n_inputs, likelihood.output_names)
    x, y = RNG.normal(size=(n_rows, n_inputs)), RNG.normal(size=(n_rows, likelihood.n_targets))
    return Model(network, likelihood, prior, network.random_weights(RNG)), Data.unweighted(x, y)


def fastest_laplace_matrix(network, data):
    from laplace import Laplace
    from laplace.curvature import AsdlGGN, BackPackGGN

    times = []
    for backend in (AsdlGGN, BackPackGGN):
        for size in (500, 2000):
            torch_model = torch_network(network.n_inputs, network.hidden, network.n_outputs)
            peer = Laplace(torch_model, "regression", "all", "full", backend=backend)
            times.append(seconds(partial(peer.fit, Batches(data.x, data.y, size)), repeat=2))
    return min(times)


def multiplications(network):
    """Per row, for the matrix's distinct entries: symmetry in units and in inputs is used."""
    sizes = [units * inputs for units, inputs in network.shapes]
    across = (sum(sizes) ** 2 - sum(size**2 for size in sizes)) / 2
    return across + sum(u * (u + 1) * i * (i + 1) / 4 for u, i in network.shapes)


def curvature(folder):
    for n_rows, n_inputs, n_targets in [(1000, 8, 1), (10_000, 8, 1), (5000, 20, 5)]:
        model, data = random_problem(n_rows, n_inputs, (50,), Gaussian(n_targets, np.ones(1)))
        show(
            f"Gauss-Newton matrix, {n_rows:,} rows, {n_inputs}-50-{n_targets}",
            seconds(partial(data_hessian, model, data)),
            "laplace-torch",
            fastest_laplace_matrix(model.network, data),
        )

    square = RNG.normal(size=(2000, 2000))
    per_multiplication = seconds(lambda: square @ square) / len(square) ** 3
    for name, hidden, likelihood in [
        ("8-30-30-1", (30, 30), Gaussian(1, np.ones(1))),
        ("MDN 8-50-9", (50,), Mixture(1, 3, "diagonal", np.zeros(1))),
    ]:
        model, data = random_problem(10_000, 8, hidden, likelihood)
        show(
            f"Gauss-Newton matrix, 10,000 rows, {name}",
            seconds(partial(data_hessian, model, data)),
            "its flops at the `dgemm` rate",
            len(data) * multiplications(model.network) * per_multiplication,
        )

    model, data = random_problem(10_000, 8, (50,), Gaussian(1, np.ones(1)))
    work, exact = (
        "exact Hessian, 10,000 rows, 8-50-1",
        seconds(lambda: data_hessian(model, data, True)),
    )
    show(work, exact, "our Gauss-Newton matrix", seconds(partial(data_hessian, model, data)))
    product = seconds(partial(model.hessian_vector, data, model.weights))
    show(work, exact, "one Hessian-vector product per weight", product * len(model.weights))


def prediction(folder):
    train, _ = next(splits(folder, "concrete"))
    x, y = train[:, :-1], train[:, -1]
    new = x[RNG.integers(len(x), size=100_000)]
    model = ef.EvidenceRegressor(hidden=50, n_members=1, random_state=0).fit(x, y)
    peer = tuned_laplace(x, y, 0, n_epochs=50)
    show(
        "mean and std, 100,000 rows, 8-50-1",
        seconds(partial(model.predict, new, return_std=True)),
        "laplace-torch",
        seconds(partial(peer, new), repeat=3),
    )


def fits(folder):
    methods = METHODS | {"one": partial(ours, ef.EvidenceRegressor, hidden=50, n_members=1)}
    names = {"one": "one 50-unit network", "MLP": "default regressor", "MDN": "default MDN"}
    for name in ("concrete", "energy", "yacht"):
        parts = list(splits(folder, name))[:N_SPLITS]
        results = {
            method: pd.DataFrame(evaluate(methods[method], *p, i) for i, p in enumerate(parts))
            for method in ["laplace-torch", "one", *(["MLP", "MDN"] if name == "concrete" else [])]
        }
        peer = results.pop("laplace-torch")
        for method, own in results.items():
            show(
                f"{names[method]} on {name} ({own['log_likelihood'].mean():.2f})",
                own["seconds"].median(),
                f"tuned laplace-torch ({peer['log_likelihood'].mean():.2f})",
                peer["seconds"].median(),
            )


PARTS = {part.__name__: part for part in (curvature, prediction, fits)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="torch|laplace|asdl|backpack")
    print("| work | ours | beside | its time | its time over ours |\n" + "|---" * 5 + "|")
    for part in options.parts:
        PARTS[part](options.folder)
