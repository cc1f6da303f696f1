"""How many experiments `suggest` needs, against random choice and BoTorch.

    python experiments/suggest.py FOLDER --methods random suggest
    python experiments/suggest.py FOLDER --methods botorch      # needs `pip install botorch`
    python experiments/suggest.py FOLDER --goal learn --methods random suggest

FOLDER holds concrete.csv, energy.csv and yacht.csv from the UCI repository, each with its target in
the last column. Finished campaigns are kept in the file `--keep`, so the methods may run in
different environments, and each call prints the table of all that the file holds.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

START, BATCH = 10, 5
MOST_SEARCHED = 100  # a search that has not succeeded by then counts as this many experiments
LEARNED_ROWS = (25, 40, 55, 70, 85, 100)  # at which the error is measured
POOL_ROWS = 2000


def hartmann(x):
    """The six-dimensional test function of Hartmann, as a maximum."""
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return np.exp(-(widths * (x[:, None] - centres) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def branin(x):
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def friedman(x):
    """Five of its ten inputs do nothing."""
    a, b, c, d, e = x.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


FUNCTIONS = {"hartmann": (hartmann, 6), "branin": (branin, 2), "friedman": (friedman, 10)}
GOALS = {"concrete": "max", "energy": "min", "yacht": "min"}
GOALS |= {"hartmann": "max", "branin": "min", "friedman": "max"}


def pool(name, folder, rng):
    if name in FUNCTIONS:
        function, width = FUNCTIONS[name]
        x = rng.random((POOL_ROWS, width))
        return x, function(x)
    table = pd.read_csv(folder / f"{name}.csv").to_numpy(float)
    table = table[rng.permutation(len(table))]  # so that no method gains by how it breaks ties
    return table[:, :-1], table[:, -1]


def fitted(x, y, seed):
    import evidence_fw as ef

    return ef.EvidenceRegressor(random_state=seed, n_jobs=1).fit(x, y)


def by_suggest(x, y, untried, goal, seed):
    import evidence_fw as ef

    return ef.suggest(fitted(x, y, seed), untried, BATCH, goal).index


def by_botorch(x, y, untried, goal, seed):
    """Its default Gaussian process, and its batch form of the log expected improvement."""
    import torch
    from botorch.acquisition import qLogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf_discrete
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    torch.set_num_threads(1)
    low, span = np.r_[x, untried].min(axis=0), np.ptp(np.r_[x, untried], axis=0)
    x, untried = (torch.tensor((rows - low) / span) for rows in (x, untried))
    y = torch.tensor(y if goal == "max" else -y)[:, None]
    model = SingleTaskGP(x, y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    rows, _ = optimize_acqf_discrete(qLogExpectedImprovement(model, y.max()), BATCH, untried)
    chosen = []
    for row in rows:
        same = torch.nonzero((untried == row).all(dim=1))[:, 0].tolist()
        chosen.append(next(index for index in same if index not in chosen))
    return chosen


METHODS = {"random": None, "suggest": by_suggest, "botorch": by_botorch}


def search(method, x, y, goal, seed):
    """From rows of the poorer half, until a batch holds one of the best 1%."""
    merit, rng = y if goal == "max" else -y, np.random.default_rng(seed)
    is_top = merit >= np.quantile(merit, 0.99)
    done = rng.choice(np.flatnonzero(merit < np.median(merit)), START, replace=False)
    if method is None:  # its expectation is known, and needs no limit
        left, missed, total = len(y) - START, 1.0, 0.0
        for drawn in range(left - is_top.sum() + 1):
            total += missed * BATCH * (drawn % BATCH == 0)
            missed *= 1 - is_top.sum() / (left - drawn)
        return {"experiments": total, "found": True, "seconds": 0.0}
    seconds = []
    while not is_top[done].any() and len(done) < START + MOST_SEARCHED:
        untried, start = np.delete(np.arange(len(y)), done), time.process_time()
        done = np.r_[done, untried[method(x[done], y[done], x[untried], goal, seed)]]
        seconds.append(time.process_time() - start)
    found = bool(is_top[done].any())
    return {"experiments": len(done) - START, "found": found, "seconds": np.median(seconds)}


def learn(method, x, y, seed):
    """The RMSE on a third of the pool that is never a candidate, as rows are added."""
    import evidence_fw as ef

    test, errors = np.arange(len(y)) >= 2 * len(y) // 3, []
    # The pool is shuffled, so its first rows are a random choice.
    done = np.arange(LEARNED_ROWS[-1] if method is None else START)
    model = fitted(x[done], y[done], seed)
    for size in LEARNED_ROWS[-1:] if method is None else LEARNED_ROWS:
        if n := size - len(done):
            untried = np.setdiff1d(np.flatnonzero(~test), done)
            done = np.r_[done, untried[ef.suggest(model, x[untried], n, "learn").index]]
            model = fitted(x[done], y[done], seed)
        errors.append(np.sqrt(np.mean((model.predict(x[test]) - y[test]) ** 2)))
    return {"errors": dict(zip(map(str, LEARNED_ROWS[-len(errors) :]), errors, strict=True))}


def search_table(records):
    groups = records.groupby(["pool", "method"])
    return groups.agg(
        seeds=("seed", "size"),
        found=("found", "sum"),
        mean=("experiments", "mean"),
        se=("experiments", "sem"),
        median=("experiments", "median"),
        seconds_a_batch=("seconds", "median"),
    )


def learning_table(records):
    """The rows with which each method's mean error falls to that of random choice at the end."""
    errors = pd.DataFrame(records["errors"].tolist(), records.index, list(map(str, LEARNED_ROWS)))
    groups = errors.groupby([records["pool"], records["method"]])
    table = groups.mean()

    def needed(curve):
        goal = table.loc[(curve.name[0], "random")].iloc[-1]
        falling = np.minimum.accumulate(curve.fillna(np.inf).to_numpy())
        return np.interp(-goal, -falling, LEARNED_ROWS, right=np.nan)

    return table.assign(rows_needed=table.apply(needed, axis=1), seeds=groups.size())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--goal", choices=["search", "learn"], default="search")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=["random", "suggest"])
    parser.add_argument("--pools", nargs="+", choices=GOALS, default=list(GOALS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path("suggest.jsonl"))
    options = parser.parse_args()
    if options.goal == "learn" and "botorch" in options.methods:
        parser.error("learning is compared with random choice alone")
    warnings.simplefilter("ignore")

    options.keep.touch()
    records = list(map(json.loads, options.keep.read_text().splitlines()))
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        for name in options.pools:
            x, y = pool(name, options.folder, np.random.default_rng([seed, 1]))
            for method in options.methods:
                key = {"goal": options.goal, "pool": name, "method": method, "seed": seed}
                if any(key.items() <= record.items() for record in records):
                    continue
                if options.goal == "learn":
                    records.append(key | learn(METHODS[method], x, y, seed))
                else:
                    records.append(key | search(METHODS[method], x, y, GOALS[name], seed))
                with options.keep.open("a") as file:
                    print(json.dumps(records[-1]), file=file)

    own = pd.DataFrame([record for record in records if record["goal"] == options.goal])
    table = learning_table(own) if options.goal == "learn" else search_table(own)
    print(table.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
