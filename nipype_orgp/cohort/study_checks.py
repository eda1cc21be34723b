"""Checks on a study's cohort as a whole, once everything is joined."""

import logging
from collections.abc import Collection

from .. import limits
from ..atlases import feature_named
from ..errors import InputError, listing
from ..freesurfer.programs import method_of
from .cohort import PREDICTORS, Cohort, names_by_block
from .leaks import check_processing, refuse_disguises
from .roles import refuse_many_categories
from .values import each

logger = logging.getLogger(__name__)

#: What may not go with the class, under the column that the scans or the sheet have for it.
PROCESSING = {"freesurfer_version": "FreeSurfer version", "field_strength": "field strength"}


def check_cohort(cohort: Cohort, vouched: Collection[str]) -> None:
    """Refuse what a model could not honestly learn from. The user named `vouched` as true predictors."""
    sheet = cohort.sheet
    limits.check_limit(
        len(cohort.features), limits.FEATURES, "features", "The study", "Pass fewer extra columns."
    )
    if empty := [name for stage, name in enumerate(cohort.classes) if stage not in cohort.stages]:
        raise InputError(
            f"Nobody usable is left in the class {listing(empty)} of {sheet.path}. Fix their scans or "
            "their rows, widen any --where, or list the other classes with --order or --class."
        )
    refuse_many_categories([one for one in cohort.variables if one.role != "site"], sheet.path)
    others = [one for one in cohort.feature_types if not one.atlas]
    for block, names in names_by_block(tuple(others)).items():
        # Among the MRI columns of a table, they may be there by accident.
        level = logging.WARNING if len(names) < len(cohort.blocks[block]) else logging.INFO
        logger.log(level, "Features that are not known MRI measures: %s.", listing(names, 100))
    unnamed = [one.name for one in others if one.block != PREDICTORS and one.name not in vouched]
    suspects = [name for name in unnamed if not feature_named(name.split(":", 1)[-1])]
    refuse_disguises(cohort.table, [*suspects, *cohort.covariates], cohort.stages, cohort.label)
    _refuse_mixed_programs(cohort)
    for column, what in PROCESSING.items():
        values = cohort.note(column)
        values = values.mask(values == "", sheet.optional_text(column))
        values = each(values, lambda text: ".".join(text.split(".")[:2]))  # 7.4.0 and 7.4.1 count as one
        option = "" if cohort.site else f"--site {column}"
        check_processing(values, cohort.stages, cohort.classes, what, option)


def _refuse_mixed_programs(cohort: Cohort) -> None:
    programs = cohort.note("program")
    methods = programs.map({name: method_of(name) for name in programs.unique()})[programs != ""]
    sites = cohort.note(cohort.site or "")[programs != ""]
    if (mixed := methods.groupby(sites).transform("nunique") > 1).any():
        examples = cohort.table["participant_id"][mixed.index[mixed]].groupby(methods[mixed]).first()
        raise InputError(
            f"{cohort.where} mixes programs whose volumes differ far more than people's do: "
            f"{listing(f'{method} ({person})' for method, person in examples.items())}. Use one program's "
            "results, or make each a site of its own, as with --site program."
        )
