"""The evidence over alpha and beta: from one Hessian, and by retraining at every point."""

import time

from common import panels, retitle, run, save

from evidence_fw.data.examples import example_table
from evidence_fw.report import plot_surface
from evidence_fw.studies import evidence_surface

NETWORK = "data=sine data.test_fraction=0 model.hidden=8 model.prior=single model.n_members=1"
GRID = "evidence.alpha=0.01,0.03,0.1,0.3,1,3 evidence.beta=40,65,100,160,250"

model, table = run(NETWORK), example_table("sine")
start = time.perf_counter()
surface = evidence_surface(model, table[["x"]], table["y"])
seconds = time.perf_counter() - start
sweep = run(f"-m {NETWORK} {GRID}")

alpha, beta = surface["path_alpha"][-1].item(), surface["path_beta"][-1].item()
print(f"Re-estimation ends at alpha {alpha:.3g}, beta {beta:.3g}: {model.log_evidence_:.1f}.")
for name, grid, cost in [
    ("One Hessian", surface["log_evidence"], seconds),
    ("Retraining", sweep["log_evidence"], sweep["fit_seconds"].sum().item()),
]:
    peak = grid.isel(grid.argmax(...))
    print(
        f"{name}: {grid.size:,} points in {cost:.2f} s. The peak is at alpha "
        f"{peak.alpha.item():.3g}, beta {peak.beta.item():.3g}: {peak.item():.1f}."
    )

instant, retrained = panels(2)
plot_surface(sweep, retrained, path=surface)
plot_surface(surface, instant).set(xlim=retrained.get_xlim(), ylim=retrained.get_ylim())
retitle(instant, "Log evidence below its peak, from one Hessian")
retitle(retrained, "The same, by retraining")
save(instant, "alpha_beta")
