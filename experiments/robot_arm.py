"""MacKay's robot arm: the Occam hill, and evidence against test error under two priors.

The study itself is `evidence-fw run experiment=robot_arm`; this script only draws it.
"""

from common import panels, retitle, run, save
from scipy.stats import spearmanr

from evidence_fw.report import plot_evidence, plot_held_out
from evidence_fw.studies import compare

PRIORS = {"single": "one alpha", "layer": "an alpha for each layer"}
ENOUGH_UNITS = 6  # narrower networks cannot fit, and any score would reject them

sweep = run("experiment=robot_arm")
(table,) = compare(sweep)
print(table[["log_evidence", "log_evidence_std", "test_rmse"]].round(4).to_string())
wide = sweep.sel(hidden=slice(ENOUGH_UNITS, None))

hill, *scatters = panels(3)
plot_evidence(sweep.sel(prior="layer"), hill)
retitle(hill, "The Occam hill")
for ax, (prior, words) in zip(scatters, PRIORS.items(), strict=True):
    jobs = wide.sel(prior=prior)
    found = spearmanr(jobs["log_evidence"].values, jobs["test_rmse"].values, axis=None).statistic
    print(f"With {words}, the rank correlation of evidence and test error is {found:.2f}.")
    plot_held_out(jobs, ax, score="test_rmse")
    retitle(ax, f"With {words}")
save(hill, "robot_arm")
