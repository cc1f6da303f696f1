"""Time and peak memory on many inputs, many rows and many weights.

python experiments/scale.py [CASE ...]
"""

import argparse
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context

import numpy as np
import psutil
from joblib.externals.loky import get_reusable_executor
from peers import tuned_laplace
from sklearn.datasets import make_friedman1
from uci import evaluate, ours

import evidence_fw as ef

N_TEST = 5000
LARGE = (300, 300)  # with 30 inputs, 99,901 weights
default = partial(ours, ef.EvidenceRegressor)
kronecker_peer = partial(
    tuned_laplace,
    hidden=LARGE,
    hessian_structure="kron",
    batch_size=256,
    n_epochs=100,
    marglik_frequency=5,
    optimizer_kwargs={"lr": 2e-3},
)

# Rows, inputs and the fit. The data is Friedman's function of five inputs, with noise of one.
CASES = {
    "inputs": (200, 2000, default),
    "rows-10k": (10_000, 10, default),
    "rows-100k": (100_000, 10, default),
    "rows-1m": (1_000_000, 10, default),
    "weights": (20_000, 30, partial(default, hidden=LARGE, n_members=1)),
    "weights-laplace-torch": (20_000, 30, kronecker_peer),
}


def measure(name):
    n_rows, n_inputs, fit = CASES[name]
    table = np.column_stack(make_friedman1(n_rows + N_TEST, n_inputs, noise=1, random_state=0))
    scores = evaluate(fit, table[:n_rows], table[n_rows:], seed=0)
    get_reusable_executor().shutdown()
    return scores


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
    print("| case | rows | inputs | seconds | peak GB | log-likelihood | 90% coverage |")
    print("|---" * 7 + "|")
    for name in parser.parse_args().cases or CASES:
        totals, done = [0], threading.Event()
        threading.Thread(target=watch_memory, args=(totals, done), daemon=True).start()
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            scores = fresh.submit(measure, name).result()
        done.set()
        print(
            f"| {name} | {CASES[name][0]:,} | {CASES[name][1]:,} | {scores['seconds']:.0f} | "
            f"{max(totals) / 1e9:.2f} | {scores['log_likelihood']:.3f} | "
            f"{scores['coverage_90']:.2f} |",
            flush=True,
        )
