"""What model.json holds, and the checks that it must pass before anything is computed from it."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from .. import limits
from ..atlases import ASEG, atlas_names, load_atlas

Vector = list[float]
Matrix = list[Vector]
Positive = Annotated[float, Field(gt=0)]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Feature(_Part):
    name: str
    atlas: str
    region: str
    hemisphere: Literal["", "left", "right"]
    measure: str
    unit: str
    block: str
    of_scan: bool

    @model_validator(mode="after")
    def _known(self) -> Self:
        if self.atlas not in ("", ASEG, "dk") and self.atlas not in atlas_names():
            raise ValueError(f"the atlas {self.atlas} is not installed")
        atlas = self.atlas and load_atlas(self.atlas)
        if atlas and not (self.region in atlas.regions and self.measure in atlas.measures):
            raise ValueError(f"{atlas.title} has no {self.measure} of {self.region}")
        return self


class Variable(_Part):
    name: str
    role: Literal["covariate", "site", "feature"]
    levels: Annotated[list[str], Field(min_length=1)] | None
    missing: Vector | None


class Harmoniser(_Part):
    names: list[str] = Field(min_length=1)
    centre: Vector
    shift: Matrix
    scale: list[list[Positive]]
    prior: Vector


class Controls(_Part):
    mean: Vector
    slopes: Matrix
    sd: Vector


class StandIn(_Part):
    slopes: Vector
    intercept: float
    variance: float = Field(ge=0)
    balance: list[list[Positive]]


class Preprocessing(_Part):
    head_size: Literal["brain", "icv"]
    offsets: Vector
    harmoniser: Harmoniser | None
    slopes: Matrix
    controls: Controls
    mean: Vector
    inv_scale: Vector
    loadings: Vector
    class_gaps: list[float | None]
    stand_ins: dict[str, StandIn]


class _Posterior(_Part):
    weights: Vector
    prior_variance: list[Positive]
    thresholds: Vector
    class_counts: list[Annotated[int, Field(gt=0, le=limits.SUBJECTS)]]
    log_evidence: float


class CompactPosterior(_Posterior):
    weight_sd: Vector
    variance_terms: list[Annotated[float, Field(ge=0)]]


class ExactPosterior(_Posterior):
    """Only in a model that was first saved in format 1."""

    covariance: Matrix
    basis: Matrix | None


class Horizon(_Part):
    months: Positive
    hazard: Positive | None
    withheld: str


class Risk(_Part):
    n: int
    events: int
    horizons: list[Horizon] = Field(min_length=1)
    mean: float
    sd: Positive
    slope: float = Field(ge=-10, le=10)


class Provenance(_Part):
    versions: dict[str, str]
    freesurfer_versions: list[str]
    programs: list[str]
    atlas: str
    label: str
    class_values: dict[str, list[str]]
    seed: int
    simulated: bool
    adapted_sites: dict[str, int]
    card: str


class Contents(_Part):
    classes: list[str] = Field(min_length=2, max_length=limits.CLASSES)
    provenance: Provenance
    features: list[Feature] = Field(min_length=1, max_length=limits.FEATURES)
    variables: list[Variable]
    ranges: dict[str, Annotated[Vector, Field(min_length=4, max_length=4)]]
    preprocessing: Preprocessing
    posterior: CompactPosterior | ExactPosterior
    pattern: Vector
    pattern_of: Literal["", "icv", "mm3"]
    score_sd: float = Field(ge=0)
    score_quantiles: list[list[float | None]]
    risk: Risk | None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        steps, posterior = self.preprocessing, self.posterior
        R, d, m = len(self.classes), len(self.features), sum(one.of_scan for one in self.features)
        c = sum(len(one.levels or [0]) for one in self.variables if one.role == "covariate")
        wrong = _misshapen(self, pattern=(d,), score_quantiles=(R, 99))
        wrong += _misshapen(
            steps, offsets=(m,), slopes=(c, d), mean=(d,), inv_scale=(d,), loadings=(d,), class_gaps=(R,)
        )
        wrong += _misshapen(steps.controls, mean=(m,), slopes=(c, m), sd=(m,))
        wrong += _misshapen(
            posterior, weights=(d + 1,), prior_variance=(d + 1,), thresholds=(R - 1,), class_counts=(R,)
        )
        if isinstance(posterior, CompactPosterior):
            wrong += _misshapen(posterior, weight_sd=(d,), variance_terms=(3,))
        elif posterior.basis is None:
            wrong += _misshapen(posterior, covariance=(d + 1, d + 1))
        else:
            k = len(posterior.covariance)
            wrong += _misshapen(posterior, covariance=(k, k), basis=(d + 1, k))
        for stand_in in steps.stand_ins.values():
            wrong += _misshapen(stand_in, slopes=(d,), balance=(2, R))
        if sites := steps.harmoniser:
            s = len(sites.names)
            wrong += _misshapen(sites, centre=(m,), shift=(s, m), scale=(s, m), prior=(4,))
        if len({one.name for one in self.features}) < d or len(set(self.classes)) < R:
            wrong.append("a feature or a class is named twice")
        if not all(one.of_scan for one in self.features[: max(m, 1)]):
            wrong.append("the scan's features do not come first")
        if (np.diff(posterior.thresholds) <= 0).any():
            wrong.append("the thresholds do not rise")
        if wrong:
            raise ValueError("; ".join(wrong))
        return self


def _misshapen(part: _Part, **shapes: tuple[int, ...]) -> list[str]:
    def fits(values: Any, shape: tuple[int, ...]) -> bool:
        return len(values) == shape[0] and all(len(row) == width for width in shape[1:] for row in values)

    return [
        f"{name} should be {' x '.join(map(str, shape))}"
        for name, shape in shapes.items()
        if not fits(getattr(part, name), shape)
    ]
