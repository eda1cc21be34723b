"""Teach a model a new site from its controls: `orgp adapt` and the ORGPAdapt interface."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..cohort import read_labels, spelling_key
from ..errors import InputError, listing, refuse_unusable
from ..freesurfer import read_scans
from ..model import MIN_CONTROLS, Model, load_model, model_text
from ..model.sites import too_few_controls
from ..output import PathLike
from ..tables import Table, read_table
from .outputs import staged_with_excluded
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
    _require_new_sites(model, table, controls, sheet)

    adapted = model.adapt(controls)
    counts = adapted.provenance["adapted_sites"]
    new = [name for name in adapted.sites if name not in model.sites]
    logger.info("Learnt %s.", listing(f"{name} from {counts[name]} controls" for name in new))
    inputs = [model_file, *sources, participants, *(extra or {}).values()]
    with staged_with_excluded(out, excluded if skip_invalid else None, inputs) as path:
        path.write_text(model_text(adapted), encoding="utf-8")
    return Path(out)


def _require_new_sites(model: Model, table: pd.DataFrame, controls: pd.DataFrame, sheet: Table) -> None:
    """Refuse unless there is a new site and each has enough controls, counting sites with patients only."""
    assert model.site is not None
    listed = read_labels(table, sheet, model.site).tolist() if sheet.find(model.site) else []
    new = {spelling_key(name): name for name in (*listed, *controls[model.site]) if name}
    for name in model.sites:
        new.pop(spelling_key(name), None)
    if not new:
        raise InputError(f"The scans have no site but those that the model knows: {listing(model.sites)}.")
    counts = Counter(map(spelling_key, controls[model.site]))
    if few := [f"{name} has {counts[key]}" for key, name in new.items() if counts[key] < MIN_CONTROLS]:
        raise InputError(f"{too_few_controls(few)} Controls are labelled {model.classes[0]} in {sheet.path}.")
