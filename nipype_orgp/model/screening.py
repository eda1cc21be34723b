"""Whether a model should answer for a scan: refusals, and flags on the scans that it does score."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .. import freesurfer
from ..freesurfer import column_or_blank
from ..gp import Array
from .design import Columns

FLAGS = {
    **freesurfer.FLAGS,
    "outlier": "The scan is unlike the training scans, in a way that its stage does not explain.",
    "other-version": "FreeSurfer's major version is not one that the training scans had.",
}

# In training SDs. Advanced disease and failed segmentations stay well inside these; other units do not.
_REFUSE_MEDIAN, _REFUSE_ONE = 8.0, 300.0
# On what is left of each feature once the score has explained its part, and on the score itself.
_OUTLIER_RMS, _OUTLIER_ONE, _OUTLIER_SCORE = 2.0, 8.0, 6.0


def major_versions(table: pd.DataFrame) -> list[str]:
    """Return each scan's major FreeSurfer version, or "" where it is unknown."""
    return [version.partition(".")[0] for version in column_or_blank(table, "freesurfer_version").tolist()]


def atlas_of(table: pd.DataFrame) -> str:
    return "DKT" if "DKT" in (*column_or_blank(table, "atlas").tolist(), table.attrs.get("atlas")) else "DK"


def wrong_units(Z: Array, columns: Columns) -> Iterator[tuple[int, str]]:
    """Yield the position of each scan whose standardised features cannot be real, with the reason."""
    distance, numbers, features = np.abs(Z), columns.block_numbers, columns.features
    far = distance.max(axis=1) > _REFUSE_ONE
    for number, names in enumerate(columns.blocks.values()):
        if len(names) >= 5:
            far |= (distance[:, numbers == number] > _REFUSE_MEDIAN).mean(axis=1) > 0.5
    suspects = "the features and covariates" if columns.covariates else "the features"
    for row in np.flatnonzero(far).tolist():
        worst = distance[row].argmax()
        yield (
            row,
            f"{features[worst]} is {distance[row, worst]:,.0f} SDs from the training mean; "
            f"check that {suspects} are in the training set's units",
        )


def outliers(Z: Array, weights: Array, pattern: Array, score_sd: float) -> np.ndarray:
    """Mark scans far from the training set. Lying far along the disease's own pattern counts for little."""
    f = np.einsum("ij,j->i", Z, weights)
    unexplained = np.sqrt(np.maximum(1 - (pattern * score_sd) ** 2, 0.25))
    left = np.abs(Z - f[:, None] * pattern) / unexplained
    rms_limit = _OUTLIER_RMS + 2.5 / np.sqrt(Z.shape[1])  # the mean of a few features is noisier
    return (
        (np.sqrt(np.mean(left**2, axis=1)) > rms_limit)
        | (left.max(axis=1) > _OUTLIER_ONE)
        | (np.abs(f) > _OUTLIER_SCORE * max(score_sd, 1e-4))
    )
