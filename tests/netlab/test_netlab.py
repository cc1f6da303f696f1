"""Against the values that Netlab computed, under Octave 7.3, for the networks saved here."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat

from evidence_fw import InputError, netlab

HERE = Path(__file__).parent
MLPS = ["mlp_linear", "mlp_linear_3_outputs", "mlp_linear_ard", "mlp_logistic", "mlp_softmax"]
MDNS = ["mdn_1d", "mdn_2d"]
# Only linear outputs have a beta, and Netlab's logev is wrong for several outputs or groups.
NOT_SAVED = {
    "mlp_linear": set(),
    "mlp_linear_3_outputs": {"logev"},
    "mlp_linear_ard": {"logev"},
    "mlp_logistic": {"beta_new"},
    "mlp_softmax": {"beta_new"},
}


def saved(name):
    values = loadmat(HERE / f"{name}.mat")
    return netlab.load(HERE / f"{name}.mat"), values["x"], values["t"], values


def same(ours, theirs, rtol=1e-9):
    # The gradients are near a minimum, where they are sums that cancel down to rounding.
    assert_allclose(np.ravel(ours), np.ravel(theirs), rtol, atol=1e-12)


@pytest.mark.parametrize("name", MLPS)
def test_mlp_derivatives(name):
    net, x, t, values = saved(name)
    same(netlab.mlppak(net), values["w"])
    same(netlab.mlpfwd(net, x), values["y"])
    same(netlab.mlperr(net, x, t), values["e"])
    same(netlab.mlpgrad(net, x, t), values["g"])
    same(netlab.mlphdotv(net, x, t, values["v"]), values["hdv"])
    h, hdata = netlab.mlphess(net, x, t)
    same(h, values["h"])
    same(hdata, values["hdata"])
    same(netlab.mlphess(net, None, None, hdata)[0], values["h"])


@pytest.mark.parametrize("name", MLPS)
def test_evidence_update(name):
    net, x, t, values = saved(name)
    net, gamma, logev = netlab.evidence(net, x, t, 1)
    ours = {"alpha_new": net.alpha, "beta_new": net.beta, "gamma": gamma, "logev": logev}
    for key in ours.keys() - NOT_SAVED[name]:
        same(ours[key], values[key], 1e-7)
    if name == "mlp_linear_ard":
        assert logev == pytest.approx(-28.1, abs=0.05)


@pytest.mark.parametrize("name", MLPS)
def test_error_bars(name):
    net, x, t, values = saved(name)
    y, extra = netlab.mlpevfwd(net, x, t, values["x_test"])
    same(y, values["y_test"])
    invhess = np.linalg.inv(netlab.mlphess(net, x, t)[0])
    same(netlab.mlpevfwd(net, x, t, values["x_test"], invhess)[1], values["extra_test"], 1e-7)
    # Netlab predicts with the unclipped Hessian, so we differ just where it is indefinite.
    is_indefinite = np.linalg.eigvalsh(values["hdata"])[0] < -1e-9
    assert np.allclose(extra, values["extra_test"], rtol=1e-7, atol=0) != is_indefinite


@pytest.mark.parametrize("name", MDNS)
def test_mdn(name):
    net, x, t, values = saved(name)
    for key, ours in netlab.mdnfwd(net, x)._asdict().items():
        same(ours, values[key])
    same(netlab.mdnpak(net), values["w"])
    same(netlab.mdnerr(net, x, t), values["e"])
    same(netlab.mdngrad(net, x, t), values["g"])


def test_mlpprior_builds_netlabs_groups():
    net = netlab.load(HERE / "mlp_linear_ard.mat")
    prior = netlab.mlpprior(3, 4, 1, net.alpha[:3], *net.alpha[3:])
    assert_allclose(prior.index, net.index)
    assert netlab.mlpprior(3, 4, 1, 1.0, 1.0, 1.0, 1.0).index.sum(axis=0).tolist() == [12, 4, 4, 1]


def test_the_usual_netlab_script_finds_the_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 150)
    t = np.sin(2 * x) + rng.normal(0, 0.1, 150)
    net = netlab.mlp(1, 4, 1, "linear", 0.01, 50, seed=0)
    for _ in range(3):
        net, _, _ = netlab.evidence(netlab.netopt(net, x, t, 200), x, t, 2)
    assert net.beta**-0.5 == pytest.approx(0.1, rel=0.15)


def test_mistakes_are_named():
    net, x, t, _ = saved("mlp_linear")
    with pytest.raises(InputError, match="x must have 3 columns"):
        netlab.mlpgrad(net, x[:, :2], t)
    with pytest.raises(InputError, match="no Netlab MLP or MDN named 'x'"):
        netlab.load(HERE / "mlp_linear.mat", "x")
    with pytest.raises(InputError, match="need a prior"):
        netlab.evidence(netlab.mlp(3, 2, 1, "linear"), x, t)
