"""The README's figure: an MLP's error band, and a mixture density network's density."""

import numpy as np
import pandas as pd
from common import panels, retitle, run, save

from evidence_fw.report import plot_fit

rng = np.random.default_rng(1)
x = np.concatenate([rng.uniform(0, 0.38, 30), rng.uniform(0.66, 1, 30)])
sine = pd.DataFrame({"x": x, "y": np.sin(4 * np.pi * x) + rng.normal(0, 0.15, len(x))})

band, density = panels(2)
plot_fit(run("data.test_fraction=0 model.hidden=12 model.prior=single", sine).result_, band)
plot_fit(run("data=inverse data.test_fraction=0 model=mdn model.hidden=8").result_, density)
retitle(band, "An MLP's error bars widen where there is no data")
retitle(density, "A mixture density network, where x has several answers")
density.get_legend().remove()
band.figure.get_layout_engine().set(wspace=0.06)
save(band, "readme", dpi=130)
