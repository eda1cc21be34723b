"""Checking, before hours of segmentation, that its results can be used as asked."""

from dataclasses import replace
from pathlib import Path

from .. import recon
from ..atlases import ICV
from ..cohort import PREDICTORS, read_sheets
from ..errors import InputError, listing
from ..model import Model, load_model
from ..model.predictions import class_shares
from ..options import FAMILIES, Prediction, Study
from ..readers import DESCRIPTORS


def checked_model(file: Path, options: Prediction, segmenter: recon.Segmenter) -> Model:
    """Load the model, and make sure now of what scoring will need hours from now."""
    model = load_model(file)
    class_shares(options.prevalence, model.classes)
    if lacking := [one.name for one in model.feature_types.values() if not segmenter.measures(one)]:
        raise InputError(
            f"{segmenter.title} does not measure {listing(lacking, 3)}, which {file} needs. Use recon-all, "
            "or a model of the volumes that it has, such as oasis1."
        )
    sheet, extra = read_sheets(options)
    columns = []
    for variable in model.variables:
        if variable.block in extra:
            extra[variable.block].column(variable.column)
        elif (block := variable.block) not in ("", PREDICTORS):
            if block not in model.pipeline.stand_ins:
                raise InputError(f"{file} needs the table of {block}. Pass --extra {block}=TABLE.")
        elif variable.column.casefold() not in (ICV.name, *DESCRIPTORS):  # those come with the scan
            columns.append(variable.column)
    for column in columns:
        if sheet is None:
            raise InputError(f"{file} needs {listing(columns)} from a sheet. Name one with --participants.")
        sheet.column(column)
    return model


def checked_study(study: Study, segmenter: recon.Segmenter) -> Study:
    """Return the study with features that the segmenter can give."""
    if segmenter is not recon.SAMSEG:
        return study
    if lacking := [name for name in study.features or () if name in ("paper", *FAMILIES)]:
        raise InputError(
            f"SAMSEG does not measure all of --features {lacking[0]}. Leave that option out, for the volumes "
            "that it has, or use recon-all."
        )
    return replace(study, features=study.features or ("available",))
