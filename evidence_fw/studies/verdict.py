"""What a check found, in numbers and in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from evidence_fw.results.storage import write_result
from evidence_fw.studies.agreement import LEVEL

TOLERANCE = 0.05  # the largest gap in probability that counts as agreement at a point
AGREEING = 0.9  # the share of points that must agree, in each place
MOST_R_HAT, LEAST_EFFECTIVE_DRAWS, MOST_DIVERGENT = 1.1, 100, 0.25


@dataclass(frozen=True, repr=False)
class Check:
    """`result` has ArviZ's groups `posterior` and `sample_stats`, and our `comparison`."""

    result: xr.DataTree

    @property
    def comparison(self) -> xr.Dataset:
        return self.result["comparison"].to_dataset()

    @property
    def converged(self) -> bool:
        return has_converged(self.result.attrs)

    @property
    def agrees(self) -> bool:
        """The chains converged, and our predictions are close to theirs."""
        return self.converged and not self._failures()

    @property
    def headline(self) -> str:
        if not self.converged:
            return "The chains did not converge"
        ours = "error bars" if "coverage" in self.comparison else "probabilities"
        if not (failures := self._failures()):
            return f"Our {ours} agree with the sampled ones"
        if ours == "probabilities":
            return "Our probabilities differ from the sampled ones"
        coverage = xr.concat([points["coverage"] for points in failures.values()], "point")
        short, long = (coverage < LEVEL - TOLERANCE).sum(), (coverage > LEVEL + TOLERANCE).sum()
        return f"Our error bars are too {'narrow or off centre' if short > long else 'wide'}"

    def places(self) -> dict[str, xr.Dataset]:
        """The comparison, split by where its points lie."""
        place = self.comparison["place"].values
        return {
            str(name): self.comparison.isel(point=place == name) for name in dict.fromkeys(place)
        }

    def facts(self) -> Iterator[tuple[str, str]]:
        """The verdict and its grounds, as headings with their text."""
        found, sizes = self.result.attrs, self.result["posterior"].sizes
        if self.converged:
            where = " and ".join(self._failures())
            yield "Verdict", f"{self.headline} {where}".strip() + "."
            yield from ((name.capitalize(), _distance(p)) for name, p in self.places().items())
        else:
            more = 4 * sizes["chain"] * sizes["member"] * sizes["draw"]
            yield "Verdict", f"{self.headline}, so nothing is shown either way. Try {more} draws."
        if (share := found.get("sampled_share", 1)) < 0.995:
            yield (
                "Sampled",
                f"networks with {share:.0%} of the committee; the rest is taken as it is",
            )
        if self.converged and abs((factor := np.mean(found.get("narrowing", 1))) - 1) > TOLERANCE:
            yield (
                "Calibration",
                f"left-out rows set a factor of {factor:.2f} on our widths or logits, which the "
                "sampled prediction does not have",
            )
        yield (
            "Chains",
            f"{sizes['chain'] * sizes['member']} of {sizes['draw']:,} draws; on predictions, R-hat "
            f"{found['r_hat']:.2f} (at most {MOST_R_HAT}) and {found['effective_draws']:,.0f} "
            f"effective draws (at least {LEAST_EFFECTIVE_DRAWS}); {found['divergent']:.0%} "
            f"diverged (at most {MOST_DIVERGENT:.0%})",
        )

    def save(self, path: str | Path) -> None:
        """Write `result` as netCDF, which `arviz.from_netcdf` and xarray both open."""
        write_result(self.result, path)

    def __repr__(self) -> str:
        return "\n".join(f"{heading}: {text}" for heading, text in self.facts())

    def _failures(self) -> dict[str, xr.Dataset]:
        return {name: p for name, p in self.places().items() if agreeing_share(p) < AGREEING}


def has_converged(found: Mapping) -> bool:
    return bool(
        found["r_hat"] <= MOST_R_HAT
        and found["effective_draws"] >= LEAST_EFFECTIVE_DRAWS
        and found["divergent"] <= MOST_DIVERGENT
    )


def agreeing_share(points: xr.Dataset) -> float:
    """The share of points within the tolerance, for the target that does worst."""
    return float((points["gap"] <= TOLERANCE).mean("point").min())


def width_ratio(points: xr.Dataset) -> xr.DataArray:
    """Our interval's width over the sampled one's."""
    width = points["prediction"].isel(quantile=-1) - points["prediction"].isel(quantile=0)
    return width.sel(source="evidence") / width.sel(source="sampled")


def model_std_ratio(points: xr.Dataset) -> float:
    """The median of our `model_std` over the sampled one: the comparison without the noise."""
    ours, sampled = points["model_std"]
    return float((ours / sampled).median())


def _distance(points: xr.Dataset) -> str:
    share = f"{agreeing_share(points):.0%} of {points.sizes['point']} points agree"
    if "coverage" not in points:
        gap = points["gap"]
        return (
            f"{share}; probabilities differ by {gap.mean():.3f} on average, {gap.max():.3f} at most"
        )
    ratio, bare, coverage = width_ratio(points), model_std_ratio(points), points["coverage"]
    return (
        f"{share}; our {LEVEL:.0%} intervals are {ratio.min():.2f} to {ratio.max():.2f} times as "
        f"wide as the sampled ones, and hold {coverage.min():.0%} to {coverage.max():.0%} of the "
        f"sampled prediction; without the noise, typically {bare:.2f} times as wide"
    )
