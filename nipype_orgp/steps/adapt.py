"""Teach a model a new site from its controls: `orgp adapt` and the ORGPAdapt interface."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..cohort import read_labels, spelling_key
from ..errors import InputError, listing, refuse_unusable
from ..freesurfer import read_scans
from ..model import MIN_CONTROLS, load_model, model_text
from ..model.sites import too_few_controls
from ..output import PathLike
from ..tables import read_table
from .beside import staged_with_excluded
from .predict import read_extras

logger = logging.getLogger(__name__)


def adapt_model(
    model_file: PathLike,
    sources: Sequence[PathLike],
    out: PathLike,
    *,
    participants: PathLike,
    id: str | None = None,
    label: str | None = None,
    extra: Mapping[str, PathLike] | None = None,
    skip_invalid: bool = False,
) -> Path:
    """Write a copy of the model that knows every site in `sources`, from each control's first scan."""
    model = load_model(model_file)
    sheet = read_table(participants, id_column=id)
    scans = read_scans(sources, model.blocks["mri"])
    table = scans.table[scans.table["stream"] != "long"] if "stream" in scans.table else scans.table
    table = table.drop_duplicates("participant_id").reset_index(drop=True)

    labels = read_labels(table, sheet, label or model.provenance["label"])
    is_control = np.array(
        [spelling_key(text) == spelling_key(model.classes[0]) for text in labels], dtype=bool
    )
    controls, refused = model.admit_controls(table[is_control], sheet, read_extras(extra, id))
    excluded = sorted([*scans.excluded, *refused])
    refuse_unusable(excluded, usable=len(table) - len(refused), where=scans.where, skip_invalid=skip_invalid)

    assert model.site is not None
    known = set(map(spelling_key, model.sites))
    new = (
        {spelling_key(name): name for name in read_labels(table, sheet, model.site) if name}
        if sheet.find(model.site)
        else {}
    )
    new |= {spelling_key(name): name for name in controls[model.site]}
    new = {key: name for key, name in new.items() if key not in known}
    if not new:
        raise InputError(
            f"The model already knows every site in {scans.where}: {listing(model.sites)}. Use it as it is."
        )
    counts = controls[model.site].map(spelling_key).value_counts()
    if few := [
        f"{name} has {counts.get(key, 0)}" for key, name in new.items() if counts.get(key, 0) < MIN_CONTROLS
    ]:
        raise InputError(f"{too_few_controls(few)} Controls are labelled {model.classes[0]} in {sheet.path}.")

    adapted = model.adapt(controls)
    logger.info("Learnt %s.", listing(f"{name} from {counts[key]} controls" for key, name in new.items()))
    inputs = [model_file, *sources, participants, *(extra or {}).values()]
    with staged_with_excluded(out, excluded if skip_invalid else None, inputs) as path:
        path.write_text(model_text(adapted), encoding="utf-8")
    return Path(out)
