"""What model.json holds, and the checks that it must pass before anything is computed from it."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from .. import limits

Vector = list[float]
Matrix = list[Vector]
Positive = Annotated[float, Field(gt=0)]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Block(_Part):
    name: str
    features: list[str] = Field(min_length=1, max_length=limits.FEATURES)


class Covariate(_Part):
    name: str
    levels: Annotated[list[str], Field(min_length=1)] | None


class Sites(_Part):
    column: str
    names: list[str] = Field(min_length=1)
    centre: Vector
    shift: Matrix
    scale: list[list[Positive]]
    control_mean: Vector
    control_slopes: Matrix
    control_sd: Vector
    prior: Vector


class Preprocessing(_Part):
    sites: Sites | None
    covariates: list[Covariate]
    missing_codes: dict[str, Vector]
    slopes: Matrix
    mean: Vector
    gain: Vector


class Posterior(_Part):
    weights: Vector
    covariance: Matrix
    basis: Matrix | None
    prior_variance: list[Positive]
    thresholds: Vector
    class_counts: list[Annotated[int, Field(gt=0, le=limits.SUBJECTS)]]
    log_evidence: float


class Provenance(_Part):
    versions: dict[str, str]
    freesurfer_versions: list[str]
    atlas: Literal["DK", "DKT"]
    label: str
    seed: int
    simulated: bool
    adapted_sites: dict[str, int]


class Contents(_Part):
    classes: list[str] = Field(min_length=2, max_length=limits.CLASSES)
    blocks: list[Block] = Field(min_length=1)
    preprocessing: Preprocessing
    posterior: Posterior
    pattern: Vector
    score_sd: float = Field(ge=0)
    score_quantiles: Matrix
    provenance: Provenance

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        steps, posterior = self.preprocessing, self.posterior
        features = [name for block in self.blocks for name in block.features]
        R, d, m, k = len(self.classes), len(features), len(self.blocks[0].features), len(posterior.covariance)
        c = sum(1 if one.levels is None else len(one.levels) - 1 for one in steps.covariates)
        wrong = _misshapen(self, pattern=(d,), score_quantiles=(R, 99))
        wrong += _misshapen(steps, slopes=(c, d), mean=(d,), gain=(d,))
        wrong += _misshapen(
            posterior, weights=(d + 1,), prior_variance=(d + 1,), thresholds=(R - 1,), class_counts=(R,)
        )
        if posterior.basis is None:
            wrong += _misshapen(posterior, covariance=(d + 1, d + 1))
        else:
            wrong += _misshapen(posterior, covariance=(k, k), basis=(d + 1, k))
        if sites := steps.sites:
            s = len(sites.names)
            wrong += _misshapen(sites, centre=(m,), shift=(s, m), scale=(s, m), prior=(4,))
            wrong += _misshapen(sites, control_mean=(m,), control_slopes=(c, m), control_sd=(m,))
        if len(set(features)) < d or len(set(self.classes)) < R:
            wrong.append("a feature or a class is named twice")
        if self.blocks[0].name != "mri":
            wrong.append("the first block is not mri")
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
