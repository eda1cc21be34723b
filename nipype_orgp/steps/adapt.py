"""Teach a model a new scanner from its controls: `orgp adapt` and the ORGPAdapt interface."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..cohort import Scans, first_scans, in_class, read_labels, read_sheets, spelling_key
from ..errors import InputError, listing, refuse_unusable
from ..limits import FEWEST_PEOPLE
from ..model import MIN_CONTROLS, Model, class_named, learn, load_model, model_text, too_few_controls
from ..options import Adaptation
from ..paths import PathLike
from ..shipped import model_path
from ..tables import Table
from .outputs import staged_with_excluded


def adapt_model(model_file: PathLike, sources: Sequence[PathLike], out: PathLike, **options: Any) -> Path:
    """Write a copy of a model that knows the scanners of `sources`, from each control's first scan.

    Parameters
    ----------
    model_file : path, or "oasis1"
    sources : list of paths
    out : path
    **options
        The options of `orgp adapt`, of which `participants` is required.

    Returns
    -------
    pathlib.Path
        `out`.

    Examples
    --------
    >>> adapt_model("oasis1", ["subjects"], "adapted.json", participants="people.csv")  # doctest: +SKIP
    """
    settings, model = Adaptation(**options), load_model(model_file)
    sheets = read_sheets(settings)
    sheet = sheets.participants
    assert sheet is not None  # Adaptation requires one
    scans = first_scans(model.read(sources))

    reference = class_named(model, settings.reference)
    labels = read_labels(scans.table, sheet, settings.label or model.provenance.label)
    is_control = in_class(labels, reference, model.provenance.class_values.get(reference, ()))
    controls = model.join_controls(scans.take(is_control), sheets)
    excluded = sorted(controls.excluded)
    n_usable = len(controls) + int((~is_control).sum())
    refuse_unusable(excluded, usable=n_usable, where=scans.where, skip_invalid=settings.skip_invalid)

    counts = _count_controls(model, scans, controls, sheet)
    fewest = MIN_CONTROLS if model.site else FEWEST_PEOPLE
    if too_few := {site: count for site, count in counts.items() if count < fewest}:
        found = listing(sorted(set(labels.tolist()) - {""}))
        raise InputError(
            f"{too_few_controls(too_few, fewest)} Controls are labelled {reference}; "
            f"the labels in {sheet.path} are: {found}."
        )

    adapted = learn(model, controls, sheet, settings.site, reference)
    inputs = [model_path(model_file), *sources, *settings.files]
    with staged_with_excluded(out, excluded if settings.skip_invalid else None, inputs) as path:
        path.write_text(model_text(adapted), encoding="utf-8")
    return Path(out)


def _count_controls(model: Model, scans: Scans, controls: Scans, sheet: Table) -> dict[str, int]:
    """Count the controls of each new site among `scans`, even one that has only patients.

    For a model without sites, all the controls are counted together.
    """
    if model.site is None:
        return {scans.where: len(controls)}
    in_sheet = read_labels(scans.table, sheet, model.site).tolist() if sheet.find(model.site) else []
    of_controls = controls.table[model.site].tolist()
    sites = {spelling_key(site): site for site in in_sheet + of_controls if site}
    counts = Counter(map(spelling_key, of_controls))
    known = set(map(spelling_key, model.sites))
    return {site: counts[key] for key, site in sites.items() if key not in known}
