"""The README's figure, from simulated data: an effect, the next experiments, several answers."""

import numpy as np
import pandas as pd
from common import retitle, run, save
from matplotlib.figure import Figure

import evidence_fw as ef
from evidence_fw import report, studies
from evidence_fw.report.style import INK, ORANGE, legend

HEAT, TIME, YIELD = "temperature (°C)", "time (min)", "yield (%)"


def conditions(n, rng):
    table = pd.DataFrame({HEAT: rng.uniform(40, 120, n), TIME: rng.uniform(10, 90, n)})
    return table.assign(catalyst=rng.choice(["palladium", "nickel"], n))


def reaction(table, rng):
    """The product forms faster when hot, but then also decomposes."""
    forms = np.exp((table[HEAT] - 85) / 18) / np.where(table["catalyst"] == "nickel", 70, 25)
    decays = np.exp((table[HEAT] - 105) / 11) / 70
    left = forms / (forms - decays) * (np.exp(-decays * table[TIME]) - np.exp(-forms * table[TIME]))
    return (100 * left + rng.normal(0, 2, len(table))).rename(YIELD)


rng = np.random.default_rng(1)
X = conditions(40, rng)
model = ef.EvidenceRegressor(random_state=0).fit(X, reaction(X, rng))
figure = Figure(figsize=(13, 3.9), layout="constrained")
figure.get_layout_engine().set(wspace=0.05)
curves, surface, density = figure.subplots(1, 3, width_ratios=[1, 1.1, 1])

heat = np.linspace(40, 120, 41)
report.plot_effect(studies.effect(model, X, HEAT, "catalyst", values={HEAT: heat}), curves)
retitle(curves, "What each input does, from 40 experiments")

grid = {HEAT: np.linspace(40, 120, 40), TIME: np.linspace(10, 90, 40)}
row = X[X["catalyst"] == "palladium"].iloc[0]
report.plot_effect(studies.effect(model, X, HEAT, TIME, at=row, values=grid), surface)
batch = ef.suggest(model, conditions(2000, rng), n=5, goal="max")
stars = {"color": ORANGE, "mec": "white", "ms": 16, "clip_on": False, "zorder": 6}
(suggested,) = surface.plot(batch[HEAT], batch[TIME], "*", label="try next", **stars)
(done,) = surface.plot([], [], "o", color=INK, ms=4, label="done")
legend(surface, "lower left", handles=[done, suggested, *surface.get_legend().legend_handles[1:]])
retitle(surface, "Which experiments to do next")

report.plot_fit(run("data=inverse data.test_fraction=0 model=mdn").result_, density)
density.set(xlabel="what is measured", ylabel="its cause")
density.get_legend().remove()
retitle(density, "Every answer, where there are several")
print(batch)
save(curves, "readme", dpi=120)
