"""Teach a model a new scanner from its controls: `orgp adapt` and the ORGPAdapt interface."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..cohort import Cohort, first_scans, in_class, match_class, read_labels, read_sheets, spelling_key
from ..errors import InputError, listing, refuse_unusable
from ..model import MIN_CONTROLS, Model, adapt_cohort, load_model, model_text
from ..model.sites import too_few_controls
from ..options import Adaptation
from ..paths import PathLike
from ..shipped import model_path
from ..tables import Table
from .outputs import staged_with_excluded

logger = logging.getLogger(__name__)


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
    sheet, extra = read_sheets(settings)
    assert sheet is not None
    scans = first_scans(model.read(sources))

    reference = match_class(settings.reference or model.classes[0], model.classes)
    labels = read_labels(scans.table, sheet, settings.label or model.provenance["label"])
    is_control = in_class(labels, reference, model.provenance["class_values"].get(reference, ()))
    controls = model.complete(scans.take(is_control), (sheet, extra), to_adapt=True)
    excluded, usable = sorted(controls.excluded), len(controls) + (~is_control).sum()
    refuse_unusable(excluded, usable=usable, where=scans.where, skip_invalid=settings.skip_invalid)
    if few := _too_few(model, scans, controls, sheet):
        found = listing(sorted(set(labels.tolist()) - {""}))
        raise InputError(
            f"{too_few_controls(few)} Controls are labelled {reference}; {sheet.path} has {found}."
        )

    adapted = adapt_cohort(model, controls, reference)
    before, after = model.provenance["adapted_sites"], adapted.provenance["adapted_sites"]
    learned = (
        f"{name} from {count} of {reference}" for name, count in after.items() if before.get(name) != count
    )
    logger.info("Learned %s.", listing(learned) or "the scanner again")
    inputs = [model_path(model_file), *sources, *settings.files]
    with staged_with_excluded(out, excluded if settings.skip_invalid else None, inputs) as path:
        path.write_text(model_text(adapted), encoding="utf-8")
    return Path(out)


def _too_few(model: Model, scans: Cohort, controls: Cohort, sheet: Table) -> list[str]:
    """Name each new site with too few controls, counting those that have only patients."""
    if model.site is None:
        return [f"{scans.where} has {len(controls)}"] * (len(controls) < MIN_CONTROLS)
    listed = read_labels(scans.table, sheet, model.site).tolist() if sheet.find(model.site) else []
    new = {spelling_key(name): name for name in (*listed, *controls.table[model.site]) if name}
    counts, known = (
        Counter(map(spelling_key, controls.table[model.site])),
        set(map(spelling_key, model.sites)),
    )
    return [
        f"{name} has {counts[key]}"
        for key, name in new.items()
        if key not in known and counts[key] < MIN_CONTROLS
    ]
