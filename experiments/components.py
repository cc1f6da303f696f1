"""How many components a mixture density network needs, on a problem with three branches."""

from common import panels, retitle, run, save

from evidence_fw.report import plot_evidence, plot_fit
from evidence_fw.studies import compare

NETWORK = "data=inverse model=mdn model.hidden=8 model.prior=layer model.n_members=1"

sweep = run(f"-m {NETWORK} model.n_components=1,2,3,4,6 seed=0,1")
(table,) = compare(sweep)
columns = ["log_bayes_factor", "log_evidence_std", "log_likelihood", "log_occam"]
print(table[[*columns, "test_log_likelihood"]].round(2).to_string())
print(
    f"The evidence prefers {table.index[0]}; the held-out rows, which it never saw, prefer "
    f"{table['test_log_likelihood'].idxmax()}."
)

hill, *densities = panels(3)
plot_evidence(sweep, hill)
for ax, count in zip(densities, [1, int(table["n_components"].iloc[0])], strict=True):
    plot_fit(run(f"{NETWORK} model.n_components={count}").result_, ax)
    retitle(ax, f"Density with n_components={count}")
save(hill, "components")
