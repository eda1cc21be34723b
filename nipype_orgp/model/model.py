"""A trained model: what `fit_model` and `load_model` return, and `orgp fit` saves."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import display
from ..atlases import ICV
from ..cohort import (
    PREDICTORS,
    Scans,
    SheetTables,
    Sources,
    Variable,
    join,
    plausible_numbers,
    read_for_model,
    read_sheets,
    says_simulated,
    with_years,
)
from ..errors import InputError, hint, listing
from ..options import Prediction
from ..output import staged_file
from ..paths import PathLike
from ..readers import DESCRIPTORS
from ..settings import TableSource
from ..tables import Table, as_table
from .adapting import SCANNER_COLUMNS, adapt_to_sites, learn, name_scanners
from .checks import exclude_extrapolated, exclude_unknown_levels, exclude_unscorable
from .file import Json, decode_model, model_text, read_model
from .fitted import FittedModel
from .scoring import Prevalence, ScoredScans, score_scans

_NO_SHEETS = SheetTables(participants=None, extra={})


class Model(FittedModel):
    """An ordinal GP with its preprocessing. It holds no training subject's ID or row.

    Attributes
    ----------
    classes : tuple of str
        The stages, mildest first.
    features : list of str
        The features' names. `feature_types` says what each measures, and `blocks` which share a prior.
    covariates, sites : tuple of str
        The columns whose effects are removed, and the sites that the model knows.
    thresholds : ndarray
        The scores at which the predicted class changes. They are approximate: a scan's own uncertainty
        moves them a little.
    reference : DataFrame
        Each class's quantiles of the out-of-fold score.
    risk : Risk or None
        If the training sheet had times to conversion: its `horizons`, and which are `withheld` and why.
    retest : Retest or None
        The scan-to-scan error, if it is known. `learned_from` says from whom, and `limits[0]` is the smallest
        change in the score that two scans can show.
    """

    def __repr__(self) -> str:
        people = "simulated people" if self.simulated else "people"
        classes = " < ".join(self.classes)
        return f"<Model {classes}, {len(self.features)} features, {self.class_counts.sum()} {people}>"

    def _repr_html_(self) -> str:
        return display.views().model_html(self)

    def predict(
        self,
        features: Sources,
        participants: TableSource = None,
        *,
        prevalence: Prevalence | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Stage and score scans.

        Parameters
        ----------
        features : DataFrame, path, or list of them
            The scans. A DataFrame's columns are found by name, and its IDs in `participant_id` or the index.
        participants : DataFrame or path, optional
            The covariates and the site, if the model uses them and `features` lacks them.
        prevalence : sequence or mapping, optional
            Each class's share of the population. By default the classes count equally.
        **options
            `extra`, `id`, `session`, `site`, `values` and `skip_invalid`, as for `orgp predict`.

        Returns
        -------
        DataFrame
            The columns of predictions.tsv. A class, probability or risk that is withheld is NaN.

        Examples
        --------
        >>> load_model("oasis1").predict("subjects", "ages.csv")  # doctest: +SKIP
        """
        scored = self._read_and_score(features, Prediction(participants=participants, **options), prevalence)
        scored.log_warnings()
        return scored.table()

    def adapt(
        self,
        controls: Sources,
        participants: TableSource = None,
        *,
        reference: str | None = None,
        **options: Any,
    ) -> Self:
        """Learn new scanners from 5 or more people of one class, or new sites from 10. Nothing is retrained.

        Parameters
        ----------
        controls : DataFrame, path, or list of them
            Their scans. Every one is taken to be of the reference class.
        participants, **options
            As for `predict`. Scanners are learned apart if `site`, or a column scanner or site, names them.
        reference : str, optional
            Their class. By default, the first.

        Returns
        -------
        Model
            A copy that knows their sites or, if the model has none, their scanners.

        Examples
        --------
        >>> model.adapt(features[sheet["group"] == "CTL"], sheet).save("adapted.json")  # doctest: +SKIP
        """
        settings = Prediction(participants=participants, **options)
        sheets = read_sheets(settings)
        scans = self.with_values(self.read(controls, settings.site), settings.values, sheets.participants)
        people = self.join_controls(scans, sheets)
        people.refuse_unusable(skip_invalid=settings.skip_invalid)
        people.log_excluded()
        return learn(self, people, sheets.participants, settings.site, reference)

    def save(self, path: PathLike) -> Path:
        """Write the model as JSON, for `load_model` and `orgp predict`.

        Parameters
        ----------
        path : path
            The file to write. It is replaced only once the new one is complete.

        Returns
        -------
        pathlib.Path

        Examples
        --------
        >>> load_model("oasis1").save("model.json")  # doctest: +SKIP
        """
        with staged_file(path) as new:
            new.write_text(model_text(self), encoding="utf-8")
        return Path(path)

    def contributions(
        self, features: Sources, participants: TableSource = None, **options: Any
    ) -> tuple[pd.DataFrame, float]:
        """Split each scan's score into its features' parts.

        Parameters
        ----------
        features, participants, **options
            As for `predict`.

        Returns
        -------
        parts : DataFrame
            A row per scan and a column per feature: its weight times its standardised value.
        constant : float
            Added to the sum of a row, it gives the score.

        Examples
        --------
        >>> parts, constant = load_model("oasis1").contributions("subjects", "ages.csv")  # doctest: +SKIP
        """
        scored = self._read_and_score(features, Prediction(participants=participants, **options))
        index = _row_index(features, scored.scans)
        return pd.DataFrame(scored.contributions, index=index, columns=self.features), scored.constant

    def deviations(self, features: Sources, participants: TableSource = None, **options: Any) -> pd.DataFrame:
        """Return how many SDs each feature of each scan lies from training controls like that person.

        Head size, covariates, sites and adaptation are allowed for as in the score.

        Parameters
        ----------
        features, participants, **options
            As for `predict`.

        Returns
        -------
        DataFrame
            A row per scan and a column per MRI feature. Negative means thinner or smaller than controls.

        Examples
        --------
        >>> load_model("oasis1").deviations("subjects", "ages.csv")["Hippocampus_volume"]  # doctest: +SKIP
        """
        scored = self._read_and_score(features, Prediction(participants=participants, **options))
        index, scan = _row_index(features, scored.scans), self.layout.scan
        return pd.DataFrame(scored.deviations[:, scan], index=index, columns=self.features[scan])

    # The methods above are made of the steps below, which the rest of the package also uses.

    def read(self, sources: Sources, site: str | None = None) -> Scans:
        """Read the model's features from the sources. `site` is a further column that may name scanners."""
        columns = [Variable(name, "site") for name in (site, self.scanners.column, *SCANNER_COLUMNS) if name]
        features = self.layout.features[self.layout.scan]
        return read_for_model(sources, features, self.layout.head_size, [*self.variables, *columns])

    def with_values(self, scans: Scans, values: Mapping[str, object], sheet: Table | None) -> Scans:
        """Give every scan these values of the model's columns, which no table may have as well."""
        used = [variable.column for variable in self.variables if not variable.is_extra]
        used += [] if self.site else [*filter(None, [self.scanners.column]), *SCANNER_COLUMNS]
        numbers = {variable.column.casefold() for variable in self.variables if variable.missing is not None}
        given = as_table(pd.DataFrame([{"participant_id": "everyone", **values}], dtype=str), "--set")
        for name in values:
            if name.casefold() not in map(str.casefold, used):
                raise InputError(f"--set gives {name}, which the model does not use.{hint(name, used)}")
            if name.casefold() in numbers and np.isnan(plausible_numbers(given, name)[0]):
                raise InputError(f"--set gives {values[name]!r} for {name}, which cannot be a value of it.")
            if name.casefold() in map(str.casefold, scans.table) or (sheet is not None and sheet.find(name)):
                raise InputError(
                    f"--set gives {name}, which is also a column of a table. Leave one of them out."
                )
        return replace(
            scans, table=scans.table.assign(**{name: str(value) for name, value in values.items()})
        )

    def check_sheets(self, options: Prediction, name: PathLike) -> None:
        """Refuse sheets that lack a column that the model needs, before any scan exists to be scored.

        `name` is what the messages call the model.
        """
        sheet, extra = read_sheets(options)
        in_sheet, given = [], (ICV.name, *DESCRIPTORS, *map(str.casefold, options.values))
        for variable in self.variables:
            block = variable.block
            if block in extra:
                extra[block].column(variable.column)
            elif block and block != PREDICTORS:
                if block not in self.pipeline.imputers:
                    raise InputError(f"{name} needs the table of {block}. Pass --extra {block}=TABLE.")
            elif variable.column.casefold() not in given:
                in_sheet.append(variable.column)
        for column in in_sheet:
            if sheet is None:
                raise InputError(
                    f"{name} needs {listing(in_sheet)} from a sheet. Name one with --participants."
                )
            sheet.column(column)

    def join_and_score(
        self,
        scans: Scans,
        sheets: SheetTables = _NO_SHEETS,
        prevalence: Prevalence | None = None,
        site: str | None = None,
    ) -> ScoredScans:
        """Join the sheets to the scans, and score those that can be. The rest are in `.scans.excluded`."""
        joined = name_scanners(self, self._join(scans, sheets), sheets.participants, site)
        scored = score_scans(self, exclude_unknown_levels(self, joined), prevalence, check_units=True)
        return replace(scored, scans=with_years(scored.scans, sheets.participants))

    def score_scans(self, scans: Scans, prevalence: Prevalence | None = None) -> ScoredScans:
        """Score scans that already have all of the model's variables, as a study's do. None is excluded."""
        return score_scans(self, self.provenance.programs.regrouped(scans), prevalence, check_units=False)

    def join_controls(self, scans: Scans, sheets: SheetTables) -> Scans:
        """Join the sheets to the scans, and exclude those that a scanner cannot be learned from."""
        return exclude_extrapolated(self, exclude_unscorable(self, self._join(scans, sheets), new_sites=True))

    def adapted_to(self, controls: Scans, reference: str | None = None) -> Self:
        """Return a copy of a model with sites that knows those of `controls`, who are of one class."""
        return adapt_to_sites(self, controls, reference)

    def _join(self, scans: Scans, sheets: SheetTables) -> Scans:
        if sheets.participants is not None and says_simulated(sheets.participants):
            scans = replace(scans, simulated=True)
        regrouped = self.provenance.programs.regrouped(scans)
        return join(regrouped, self.variables, sheets, optional=self.pipeline.imputers.keys())

    def _read_and_score(
        self, features: Sources, options: Prediction, prevalence: Prevalence | None = None
    ) -> ScoredScans:
        sheets = read_sheets(options)
        scans = self.with_values(self.read(features, options.site), options.values, sheets.participants)
        scored = self.join_and_score(scans, sheets, prevalence, options.site)
        scored.scans.refuse_unusable(skip_invalid=options.skip_invalid)
        scored.scans.log_excluded()
        return scored


def load_model(path: PathLike) -> Model:
    """Read and check a saved model. No code in the file is run.

    Parameters
    ----------
    path : path, or "oasis1"
        A model.json of this release or an earlier one, or the name of the model that comes with the package.

    Returns
    -------
    Model

    Examples
    --------
    >>> load_model("oasis1").classes
    ('CDR 0', 'CDR 0.5', 'CDR 1+')
    """
    return Model(**vars(read_model(path)))


def model_from_json(contents: Json) -> Model:
    """Rebuild a model from what `model_to_json` returned. Unlike `load_model`, this checks nothing."""
    return Model(**vars(decode_model(contents)))


def _row_index(features: Sources, scans: Scans) -> pd.Index:
    """Return the caller's own index where the rows are theirs, and otherwise the scans' IDs."""
    if isinstance(features, pd.DataFrame) and len(features) == len(scans):
        return features.index
    ids = [name for name in ("participant_id", "session_id") if name in scans.table]
    return scans.table.set_index(ids).index
