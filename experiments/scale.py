"""Time and peak memory on many inputs, labels, targets, classes, rows and weights.

    python experiments/scale.py [CASE ...]

A first word, such as `rows`, names all its cases. Each case runs in a fresh process.
"""

import argparse
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import psutil
from peers import tuned_laplace
from sklearn.datasets import make_friedman1
from uci import ours

import evidence_fw as ef

N_TEST = 2000
LARGE = (300, 300)  # with 30 inputs, 99,901 weights
regressor = partial(ours, ef.EvidenceRegressor)
classifier = partial(ours, ef.EvidenceClassifier)
mixture = partial(ours, ef.MixtureDensityRegressor)
small = partial(regressor, hidden=4, n_members=1)
kronecker_peer = partial(
    tuned_laplace,
    hidden=LARGE,
    hessian_structure="kron",
    batch_size=256,
    n_epochs=100,
    marglik_frequency=5,
    optimizer_kwargs={"lr": 2e-3},
)


def friedman(n_inputs, n_rows):
    """Friedman's function of five of the inputs, with noise of one."""
    return make_friedman1(n_rows, n_inputs, noise=1, random_state=0)


def labelled(n_labels, n_rows):
    """The same, with an offset for each value of one more column."""
    (x, y), rng = friedman(5, n_rows), np.random.default_rng(0)
    labels = rng.permutation(n_rows) % n_labels
    table = pd.DataFrame(x, columns=list("abcde")).assign(label=pd.Categorical(labels.astype(str)))
    return table, y + rng.normal(0, 2, n_labels)[labels]


def targets(n_targets, n_rows):
    """Mixtures of six waves in eight inputs, each with a noise level of its own."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, 8))
    signal = np.sin(x @ rng.normal(0, 0.5, (8, 6))) @ rng.normal(size=(6, n_targets))
    return x, rng.normal(signal, rng.uniform(0.1, 0.5, n_targets))


def classes(n_classes, n_rows):
    x, scores = targets(n_classes, n_rows)
    return x, (scores / scores.std(axis=0)).argmax(axis=1)


# The table, the size of whatever it has many of, its rows, and the fit.
CASES = {
    "columns-100": (friedman, 100, 2000, small),
    "columns-1000": (friedman, 1000, 2000, small),
    "labels-1000": (labelled, 1000, 4000, small),
    "targets-4": (targets, 4, 1000, regressor),
    "targets-40": (targets, 40, 1000, regressor),
    "targets-10-mdn": (targets, 10, 1000, mixture),
    "classes-5": (classes, 5, 1000, classifier),
    "classes-50": (classes, 50, 1000, classifier),
    "inputs": (friedman, 2000, 200, regressor),
    "rows-10k": (friedman, 10, 10_000, regressor),
    "rows-100k": (friedman, 10, 100_000, regressor),
    "rows-1m": (friedman, 10, 1_000_000, regressor),
    "weights": (friedman, 30, 20_000, partial(regressor, hidden=LARGE, n_members=1)),
    "laplace-torch-weights": (friedman, 30, 20_000, kronecker_peer),
}


def warm_up():
    """Compile or load the kernels, and import what a fit needs, so that neither is timed."""
    x, y = friedman(5, 60)
    for hidden in (3, 30):
        for fit in (regressor, mixture):
            fit(x, y, 0, hidden=hidden, n_members=1, max_cycles=2)(x)


def measure(name):
    table, size, n_rows, fit = CASES[name]
    x, y = table(size, n_rows + N_TEST)
    warm_up()
    wall, processor = time.perf_counter(), time.process_time()
    predict = fit(x[:n_rows], y[:n_rows], 0)
    times = time.perf_counter() - wall, time.process_time() - processor
    return *times, predict(x[n_rows:]).scores(y[n_rows:])


def watch_memory(totals, done):
    """Sample the resident memory of all the processes that this one has started."""
    while not done.wait(0.2):
        with suppress(psutil.Error):
            children = psutil.Process().children(recursive=True)
            totals.append(sum(child.memory_info().rss for child in children))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    words = parser.parse_args().cases or CASES
    print("| case | rows | seconds | processor seconds | peak GB | log-likelihood | 90% coverage |")
    print("|---" * 7 + "|")
    for name in (name for name in CASES if name in words or name.split("-")[0] in words):
        totals, done = [0], threading.Event()
        threading.Thread(target=watch_memory, args=(totals, done), daemon=True).start()
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            wall, processor, scores = fresh.submit(measure, name).result()
        done.set()
        coverage = f"{scores['coverage_90']:.2f}" if "coverage_90" in scores else ""
        print(
            f"| {name} | {CASES[name][2]:,} | {wall:.1f} | {processor:.1f} | "
            f"{max(totals) / 1e9:.2f} | {scores['log_likelihood']:.3f} | {coverage} |",
            flush=True,
        )
