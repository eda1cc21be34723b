"""Adapting a model to new sites or scanners from their controls, and telling which scanner a scan is from."""

import logging
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from ..cohort import Scans, categories, in_class, match_class, read_labels, spelling_key
from ..errors import InputError, hint, listing
from ..gp import Array
from ..limits import FEWEST_PEOPLE
from ..tables import Table, as_table
from .fitted import AnyScans, FittedModel
from .pipeline.combat import too_few_controls
from .pipeline.design import Design, divide_or_zero
from .pipeline.scanners import SCANNER, Calibration, Scanners

logger = logging.getLogger(__name__)

AnyModel = TypeVar("AnyModel", bound=FittedModel)

#: The columns that are taken to name the scanners, unless --site names another. The first found counts.
SCANNER_COLUMNS = ("scanner", "site")
#: A control's scan has failed if a feature lies this many SDs from the median of its scanner's controls.
_FAILED_SDS = 5.0
_SD_PER_MEDIAN_DEVIATION = 1.4826


def class_named(model: FittedModel, name: str | None) -> str:
    """Return the class that has this name, or this among its values. Without a name it is the first."""
    if not name:
        return model.classes[0]
    values = model.provenance.class_values
    found = [one for one in model.classes if in_class([name], one, values.get(one, ()))[0]]
    return found[0] if found else match_class(name, model.classes)


def _scanner_column(model: FittedModel, scans: Scans, sheet: Table | None, site: str | None) -> pd.Series:
    """Return each scan's scanner, or "", under the name of the column that gives it. `site` is the option."""
    if site and model.site and site.casefold() != model.site.casefold():
        raise InputError(f"The model reads its sites from the column {model.site}. Leave out --site.")
    if not model.site and (site or "").casefold() != "none":
        wanted = [site] if site else [*filter(None, [model.scanners.column]), *SCANNER_COLUMNS]
        if sheet is not None and (column := sheet.find(*wanted)):
            return pd.Series(read_labels(scans.table, sheet, column), name=column, dtype=object)
        own = {name.casefold(): name for name in scans.table}
        if columns := [own[name.casefold()] for name in wanted if name.casefold() in own]:
            return categories(as_table(scans.table[columns[:1]], scans.where), columns[0]).rename(columns[0])
        if site:
            where = scans.where if sheet is None else sheet.path
            suggestion = hint(site, () if sheet is None else sheet.columns)
            raise InputError(f"--site names {site!r}, which is no column of {where}.{suggestion}")
    return pd.Series("", index=scans.table.index, name="")


def _with_scanners(model: FittedModel, scans: AnyScans, names: pd.Series) -> AnyScans:
    """Add the names of the scanners to the scans, in the model's spelling of those that it knows."""
    spellings = {spelling_key(name): name for name in (*names.unique(), *model.scanners.names)}
    respelled = names.map({name: spellings[spelling_key(name)] for name in names.unique()})
    return replace(scans, table=scans.table.assign(**{SCANNER: respelled.to_numpy()}))


def name_scanners(model: FittedModel, scans: AnyScans, sheet: Table | None, site: str | None) -> AnyScans:
    """Say which scanner each scan is from, as far as that decides its score. `site` is the option."""
    known = model.scanners.names
    if not (known or site):
        return scans
    names = _scanner_column(model, scans, sheet, site)
    if known and not (names.name or site):
        if len(known) > 1:
            raise InputError(
                f"The model was adapted to the scanners {listing(known)}. Say which each scan is from, in a "
                f"column {model.scanners.column} of the sheet or with --site COLUMN. For another scanner, "
                "pass --site none."
            )
        logger.warning(f"No column names the scans' scanner. They are taken to be from {known[0]}.")
        names[:] = known[0]
    return _with_scanners(model, scans, names)


def learn(
    model: AnyModel, controls: Scans, sheet: Table | None, site: str | None, reference: str | None
) -> AnyModel:
    """Adapt a model to `controls` as `orgp adapt` does. `site` and `reference` are its options."""
    if controls.simulated:
        logger.warning("These controls are marked as simulated, so the model learns of no real scanner.")
    names = _scanner_column(model, controls, sheet, site)
    controls = _first_of_each_person(_with_scanners(model, controls, names))
    controls = _without_failed_scans(model, controls)
    if model.site:
        adapted = adapt_to_sites(model, controls, reference)
        new_sites, counts = adapted.sites[len(model.sites) :], adapted.provenance.adapted_sites
        logger.info("Learned %s.", listing(f"{site} from {counts[site]} people" for site in new_sites))
        return adapted
    return _adapt_to_scanners(model, controls, str(names.name), class_named(model, reference))


def _first_of_each_person(controls: Scans) -> Scans:
    """Keep one scan of a person on each scanner: ten visits are not ten people."""
    return controls.take(~controls.table.filter(["participant_id", SCANNER]).duplicated().to_numpy())


def _without_failed_scans(model: FittedModel, controls: Scans) -> Scans:
    """Leave out, and name, the controls who are unlike the others from their site or scanner."""
    residuals = pd.DataFrame(model.pipeline.from_controls(model.arrays(controls)))
    scanners = [controls.text_column(model.site or SCANNER), controls.text_column("program")]
    distance = (residuals - residuals.groupby(scanners).transform("median")).abs()
    own_sd = _SD_PER_MEDIAN_DEVIATION * distance.groupby(scanners).transform("median").to_numpy()
    usual_sd = model.pipeline.controls.sd
    z = divide_or_zero(distance.to_numpy(), np.where(usual_sd > 0, np.maximum(own_sd, usual_sd), 0))
    has_failed = z.max(axis=1, initial=0) > _FAILED_SDS
    for row in np.flatnonzero(has_failed):
        logger.warning(
            f"{controls.table['participant_id'].iloc[row]} is not learned from: its "
            f"{model.features[z[row].argmax()]} is {z[row].max():.0f} SDs from the other controls'. Check "
            "its segmentation."
        )
    return controls.take(~has_failed)


def adapt_to_sites(model: AnyModel, controls: Scans, reference: str | None) -> AnyModel:
    """Return a copy of a model with sites that also knows those of `controls`, who are all of one class."""
    assert model.site is not None
    controls = _first_of_each_person(controls)
    controls = controls.take(~controls.text_column(model.site).isin(model.sites).to_numpy())
    if not len(controls):
        raise InputError(
            f"The scans have no site but those that the model knows: {listing(model.sites)}. "
            "Give a new scanner, or a new program, a site name of its own."
        )
    design = Design(
        **vars(model.arrays(controls)),
        stages=np.full(len(controls), model.classes.index(class_named(model, reference))),
        classes=model.classes,
        people=np.arange(len(controls)),
    )
    counts = controls.text_column(model.site).value_counts().sort_index().to_dict()
    provenance = replace(
        model.provenance,
        programs=model.provenance.programs.including(controls),
        adapted_sites=model.provenance.adapted_sites | counts,
    )
    variables = tuple(
        variable._replace(levels=(*model.sites, *design.site_names)) if variable.role == "site" else variable
        for variable in model.variables
    )
    return replace(model, pipeline=model.pipeline.adapted(design), provenance=provenance, variables=variables)


def _adapt_to_scanners(model: AnyModel, controls: Scans, column: str, reference: str) -> AnyModel:
    """Return a copy of a model without sites that has a calibration for each scanner of `controls`."""
    scanners, pipeline = model.scanners, model.pipeline
    programs = controls.text_column("program")
    groups = programs.groupby([programs, controls.text_column(SCANNER)]).indices
    has_names = any(scanner for _, scanner in groups)
    sizes = {key: len(rows) for key, rows in groups.items()}
    usable = [key for key, n in sizes.items() if n >= FEWEST_PEOPLE and (key[1] or not has_names)]
    if not usable:
        counts = {scanner or program or "the scanner": n for (program, scanner), n in sizes.items()}
        pooling = " If they are all from one scanner, pass --site none." if len(groups) > 1 else ""
        raise InputError(too_few_controls(counts or {"the scanner": 0}, FEWEST_PEOPLE) + pooling)
    if rest := {key: n for key, n in sizes.items() if key not in usable}:
        found = listing(f"{scanner or 'no scanner'} ({n})" for (_, scanner), n in rest.items())
        logger.warning(
            f"A scanner needs a name and {FEWEST_PEOPLE} controls. Nothing is learned from: {found}."
        )

    # A scanner is learned on top of its program's calibration, and never on top of another scanner's.
    of_programs = np.array([scanners.find(program, None) for program in programs], dtype=np.intp)
    arrays = replace(model.arrays(controls), calibrations=of_programs)
    residuals = pipeline.from_controls(arrays) - pipeline.class_shift(model.classes, reference)
    learned, counts = {(one.program, one.scanner): one for one in scanners.calibrations}, {}
    people = "simulated people" if controls.simulated else "people"
    for program, scanner in usable:
        rows = groups[program, scanner]
        # A file of format 1 or 2 keeps its adaptations in the place of sites.
        _refuse_nameless(
            scanners, program, scanner, is_adapted=arrays.sites is not None and arrays.sites[rows[0]] >= 0
        )
        position = of_programs[rows[0]]
        shrunk = _shrunk(model, residuals[rows], scanners.calibrations[position] if position >= 0 else None)
        learned_from = f"{len(rows)} {people} of class {reference}"
        learned.pop((program, scanner), None)  # so that it comes last
        learned[program, scanner] = shrunk._replace(
            program=program, scanner=scanner, learned_from=learned_from
        )
        counts[scanner or program or "unknown program"] = len(rows)
        logger.info("Learned %s, from %s.", learned[program, scanner].title, learned_from)

    scanners = Scanners(tuple(learned.values()), column if has_names else scanners.column)
    return replace(
        model,
        pipeline=replace(pipeline, corrections=replace(pipeline.corrections, scanners=scanners)),
        provenance=replace(model.provenance, adapted_sites=model.provenance.adapted_sites | counts),
    )


def _refuse_nameless(scanners: Scanners, program: str, scanner: str, *, is_adapted: bool) -> None:
    """Refuse a second adaptation if scans could not then be told to belong to one or the other.

    `is_adapted` says that the program has an adaptation which is not among `scanners`.
    """
    earlier = scanners.adaptations
    if scanner and not all(one.scanner for one in earlier):
        raise InputError(
            "The model was adapted to a scanner that has no name, which another would displace. Adapt "
            "the original model to both, with each scanner's name in a column, and --site COLUMN."
        )
    if not scanner and (is_adapted or any(one.scanner or one.program == program for one in earlier)):
        raise InputError(
            "The model has been adapted before, so this scanner needs a name: give it one in a column of "
            "the sheet, and pass --site COLUMN. To replace what it learned, adapt the original model."
        )


def _shrunk(model: FittedModel, residuals: Array, base: Calibration | None) -> Calibration:
    """Add to a program's calibration the mean of n controls' residuals (n, m), weighted by n / (n + k).

    Scanners differ in a feature about as much as people do, so k is 1. Along the score they differ less, and
    where the program's calibration says by how much, k is the variance between people over that variance.
    """
    pipeline, scan, (n, m) = model.pipeline, model.layout.scan, residuals.shape
    between_people = (pipeline.controls.score_sd or 0.0) ** 2
    if base is None:
        # Only a model that is calibrated to programs counts what is unknown of a scanner as uncertainty.
        variance = between_people if model.scanners.find("", None) >= 0 else 0.0
        base = Calibration("", None, "", np.zeros(m), np.zeros(m), variance, 0.0)
    doubt = base.scanner_variance + base.program_variance
    k = between_people / doubt if doubt else 1.0

    mean = residuals.mean(axis=0)
    score = mean @ (pipeline.posterior.coef * pipeline.inv_scale)[scan]
    along_score = score * divide_or_zero(pipeline.loadings, pipeline.inv_scale)[scan]
    shift = n / (n + 1) * (mean - along_score) + n / (n + k) * along_score
    return base._replace(offset=base.offset + shift, scanner_variance=base.scanner_variance * k / (n + k))
