"""A trained model: what `orgp fit` saves and `load_model` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..atlases import Feature, feature_named
from ..errors import Exclusion, InputError, listing, refuse_unusable
from ..freesurfer import add_flags, column_or_blank
from ..gp import Array
from .admission import Sheet, admit, keyed
from .design import Columns
from .pipeline import Pipeline
from .reference import QUANTILES, class_range
from .screening import major_versions, outliers


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An ordinal GP with its preprocessing. It holds no training subject's ID or row."""

    classes: tuple[str, ...]
    columns: Columns
    pipeline: Pipeline
    pattern: Array  # cov(Z) w / var(f) over the training set
    score_sd: float
    quantiles: Array  # (classes, QUANTILES) of out-of-fold scores
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        trained = f"{self.class_counts.sum()} {'simulated ' * self.simulated}people"
        return f"<Model {' < '.join(self.classes)}, {len(self.features)} features, {trained}>"

    @property
    def features(self) -> list[str]:
        return self.columns.features

    @property
    def feature_types(self) -> dict[str, Feature]:
        """What each feature measures, by its name."""
        atlas = self.provenance["atlas"].lower()
        return {
            name: (feature_named(name, atlas) or Feature(name))._replace(name=name, block=block)
            for block, names in self.blocks.items()
            for name in names
        }

    @property
    def blocks(self) -> dict[str, list[str]]:
        return self.columns.blocks

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(self.columns.covariates)

    @property
    def site(self) -> str | None:
        return self.columns.site

    @property
    def sites(self) -> tuple[str, ...]:
        return self.pipeline.sites

    @property
    def class_counts(self) -> np.ndarray:
        return self.pipeline.posterior.class_counts

    @property
    def thresholds(self) -> Array:
        return self.pipeline.posterior.thresholds

    @property
    def has_signal(self) -> bool:
        return self.pipeline.posterior.has_signal

    @property
    def simulated(self) -> bool:
        return bool(self.provenance["simulated"])

    @property
    def reference(self) -> pd.DataFrame:
        """Each class's out-of-fold scores, as quantiles 0.01 to 0.99."""
        return pd.DataFrame(self.quantiles.T, index=QUANTILES, columns=list(self.classes))

    def predict(
        self,
        features: pd.DataFrame,
        participants: Sheet | None = None,
        *,
        extra: Mapping[str, Sheet] | None = None,
        prevalence: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """Stage each scan of `features`, and return the columns of predictions.tsv.

        Columns are found by name, and IDs in `participant_id` or the index. Covariates, the site and extra
        blocks come from `features`, or from `participants` and `extra`, each a path or a DataFrame.
        Probabilities assume equal classes unless `prevalence` gives each class's share.
        """
        table, excluded = self.admit(features, participants, extra)
        refuse_unusable(excluded, usable=len(table), where="the features", skip_invalid=False)
        return self.score(table, prevalence)

    def admit(
        self,
        features: pd.DataFrame,
        participants: Sheet | None = None,
        extra: Mapping[str, Sheet] | None = None,
    ) -> tuple[pd.DataFrame, list[Exclusion]]:
        """Return the scans that can be scored, with all the columns that the model reads, and the others."""
        return admit(self.columns, self.pipeline, self.provenance["atlas"], features, participants, extra)

    def score(self, table: pd.DataFrame, prevalence: Sequence[float] | None = None) -> pd.DataFrame:
        """Like `predict`, for scans that `admit` returned."""
        posterior = self.pipeline.posterior
        Z = self.pipeline.transform(self.columns.design(table))
        mean, variance = posterior.latent(Z)
        P = posterior.probabilities(mean, variance, self.check_prevalence(prevalence))
        names, predicted = np.array(self.classes, dtype=object), P.argmax(axis=1)
        low, high = class_range(mean, predicted, self.quantiles, self.class_counts)
        trained = self.provenance["freesurfer_versions"]
        raised = {
            "outlier": outliers(Z, posterior.coef, self.pattern, self.score_sd),
            "other-version": np.array(
                [bool(v and trained) and v not in trained for v in major_versions(table)]
            ),
        }
        return pd.DataFrame(
            {
                **{
                    key: table[key].to_numpy()
                    for key in ("participant_id", "session_id", "stream")
                    if key in table
                },
                "predicted": names[predicted],
                "orchid": mean,
                "orchid_sd": np.sqrt(variance),
                **{f"p_{name}": column for name, column in zip(self.classes, P.T, strict=True)},
                "class_low": names[low],
                "class_high": names[high],
                "flags": add_flags(column_or_blank(table, "flags").tolist(), raised),
            }
        )

    def contributions(self, table: pd.DataFrame) -> tuple[pd.DataFrame, float]:
        """Return each feature's part in each scan's score, and the constant that completes the sum."""
        posterior = self.pipeline.posterior
        parts = self.pipeline.transform(self.columns.design(keyed(table))) * posterior.coef
        return pd.DataFrame(parts, index=table.index, columns=self.features), float(posterior.weights[-1])

    def weights(self) -> pd.DataFrame:
        """Return each standardised feature's weight, its posterior SD and its activation pattern."""
        posterior = self.pipeline.posterior
        return pd.DataFrame(
            {
                "feature": self.features,
                "block": np.array(list(self.blocks))[self.columns.block_numbers],
                "weight": posterior.coef,
                "weight_sd": posterior.coef_sd,
                "pattern": self.pattern,
            }
        )

    def block_shares(self) -> pd.DataFrame:
        """Return each block's prior variance, and its share cov(f_block, f) / var(f) of the score."""
        posterior, numbers = self.pipeline.posterior, self.columns.block_numbers
        return pd.DataFrame(
            {
                "block": list(self.blocks),
                "features": np.bincount(numbers),
                "prior_variance": posterior.prior_variance[np.unique(numbers, return_index=True)[1]],
                "share": np.bincount(numbers, posterior.coef * self.pattern),
            }
        )

    def adapt(
        self,
        controls: pd.DataFrame,
        participants: Sheet | None = None,
        *,
        extra: Mapping[str, Sheet] | None = None,
    ) -> Model:
        """Return a copy that also knows the new sites in `controls`, who must all be of the first class."""
        table, excluded = self.admit_controls(controls, participants, extra)
        refuse_unusable(excluded, usable=len(table), where="the controls", skip_invalid=False)
        table = table.drop_duplicates("participant_id")  # ten visits of one person are not ten controls
        pipeline = self.pipeline.adapted(self.columns.design(table))
        counts = table[self.site].value_counts()
        added = {name: int(counts[name]) for name in pipeline.sites if name not in self.sites}
        provenance = self.provenance | {"adapted_sites": self.provenance["adapted_sites"] | added}
        return replace(self, pipeline=pipeline, provenance=provenance)

    def admit_controls(
        self,
        features: pd.DataFrame,
        participants: Sheet | None = None,
        extra: Mapping[str, Sheet] | None = None,
    ) -> tuple[pd.DataFrame, list[Exclusion]]:
        """Like `admit`, but for sites that the model may not know."""
        if self.site is None:
            raise InputError(
                "The model was fitted without --site, so it has no sites to add to. Refit it with one."
            )
        atlas = self.provenance["atlas"]
        return admit(self.columns, self.pipeline, atlas, features, participants, extra, new_sites=True)

    def check_prevalence(self, prevalence: Sequence[float] | None) -> Array | None:
        """Return the classes' shares as an array, if they can be shares."""
        if prevalence is None:
            return None
        shares = np.asarray(prevalence, dtype=float)
        whole = np.isclose(shares.sum(), (1, 100), rtol=0.025).any()
        if shares.shape != (len(self.classes),) or not (shares > 0).all() or not whole:
            raise InputError(
                f"The prevalence {listing(shares.ravel())} must give a share above 0 for each of "
                f"{listing(self.classes, 30)}, in that order, adding up to 1."
            )
        return shares / shares.sum()
