"""Teaching a model a new site, scanner or program from people of one class. Nothing is retrained."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..cohort import Cohort, match_class
from ..errors import InputError, listing
from ..freesurfer.programs import major_version
from ..gp import Indices

if TYPE_CHECKING:
    from .model import Model

#: A model without a site column keeps one adaptation for each program, under its name or under this.
UNKNOWN_PROGRAM = "unknown program"


def adapt_cohort(model: Model, people: Cohort, reference: str | None = None) -> Model:
    """Return a copy of `model` that knows the scanners of `people`, who are all of the class `reference`."""
    people = people.take(
        ~people.table["participant_id"].duplicated().to_numpy()
    )  # ten visits are not ten people
    names = people.note(model.site or "program").replace("", UNKNOWN_PROGRAM)
    if model.site:
        is_new = ~names.isin(model.sites)
        if not is_new.any():
            raise InputError(
                f"The scans have no site but those that the model knows: {listing(model.sites)}. "
                "Give a new scanner, or a new program, a site name of its own."
            )
        people, names = people.take(is_new.to_numpy()), names[is_new]
    sites, site_names = names.factorize(sort=True)
    design = replace(model.design(people), sites=sites, site_names=tuple(site_names), classes=model.classes)
    stage = model.classes.index(match_class(reference, model.classes)) if reference else 0
    pipeline = model.pipeline.adapted(design, stage)

    known = model.provenance
    provenance = known | {
        "adapted_sites": known["adapted_sites"] | names.value_counts().sort_index().to_dict()
    }
    if "" not in known["programs"]:
        programs = sorted(set(people.note("program")) - {""})
        provenance["programs"] = [name for name in known["programs"] if name not in programs] + programs
        if known["freesurfer_versions"]:
            versions = {*known["freesurfer_versions"], *map(major_version, people.note("freesurfer_version"))}
            provenance["freesurfer_versions"] = sorted(versions - {""})
    variables = tuple(
        one._replace(levels=(*model.sites, *site_names)) if one.role == "site" else one
        for one in model.variables
    )
    return replace(model, pipeline=pipeline, provenance=provenance, variables=variables)


def adaptation_of(programs: list[str], adaptations: tuple[str, ...]) -> Indices:
    """Give each scan the latest adaptation whose program is not known to differ from its own, or -1."""

    def latest(program: str) -> int:
        fitting = (
            k for k, name in enumerate(adaptations) if not program or name in (program, UNKNOWN_PROGRAM)
        )
        return max(fitting, default=-1)

    chosen = {program: latest(program) for program in set(programs)}
    return np.array([chosen[program] for program in programs], dtype=np.intp)
