"""Saving and loading model.json. It is plain JSON, and every number in it survives exactly."""

import hashlib
import json
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import limits
from ..errors import InputError, listing
from ..gp import Posterior
from ..output import PathLike, staged_file
from .design import Columns
from .model import Model
from .pipeline import Pipeline
from .sites import Harmoniser, Prior

if TYPE_CHECKING:
    from .schema import Contents

FORMAT = "nipype-orgp model"
FORMAT_VERSION = 1
_REMEDY = "Use the file as `orgp fit` wrote it, or fit the model again."


def save_model(model: Model, path: PathLike) -> Path:
    """Write `model` to `path`, atomically."""
    path = Path(path)
    with staged_file(path) as new:
        new.write_text(model_text(model), encoding="utf-8")
    return path


def model_text(model: Model) -> str:
    """Return the text of model.json: a line for each of its parts."""
    pipeline, harmoniser = model.pipeline, model.pipeline.harmoniser
    contents = {
        "classes": list(model.classes),
        "blocks": [{"name": name, "features": features} for name, features in model.blocks.items()],
        "provenance": model.provenance,
        "preprocessing": {
            "sites": harmoniser and {"column": model.site, **_lists(harmoniser)},
            "covariates": [
                {"name": name, "levels": levels} for name, levels in model.columns.covariates.items()
            ],
            "missing_codes": model.columns.missing,
            **{name: getattr(pipeline, name).tolist() for name in ("slopes", "mean", "gain")},
        },
        "posterior": _lists(pipeline.posterior),
        "pattern": model.pattern.tolist(),
        "score_sd": model.score_sd,
        "score_quantiles": model.quantiles.tolist(),
    }
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": _checksum(contents), **contents}
    lines = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load_model(path: PathLike) -> Model:
    """Read and check a model.json. No code in it is run."""
    from pydantic import ValidationError

    from .schema import Contents

    document = _read(Path(path))
    checksum = document.pop("sha256", None)
    try:
        contents = Contents.model_validate(document)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, one['loc']))} {one['msg']}".strip() for one in error.errors())
        raise InputError(f"The model {path} is damaged: {listing(faults, 5)}. {_REMEDY}") from None
    if checksum != _checksum(contents.model_dump()):
        raise InputError(f"The model {path} has changed since it was saved: its checksum differs. {_REMEDY}")
    return _model(contents)


def _read(path: Path) -> dict[str, Any]:
    try:
        limits.check_limit(path.stat().st_size, limits.MODEL_BYTES, "bytes", path, "It cannot be a model.")
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Name a model.json.") from None
    except InputError:
        raise
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a model, or is cut off: it is not valid JSON. {_REMEDY}") from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InputError(f"{path} is not a nipype-orgp model. Name the model.json that `orgp fit` wrote.")
    if (version := document.pop("format_version", None)) != FORMAT_VERSION:
        raise InputError(
            f"The model {path} has format version {version!r}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade nipype-orgp to the release that wrote it, or a later one."
        )
    return document


def _checksum(contents: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def _lists(part: Any) -> dict[str, Any]:
    return {field.name: np.asarray(getattr(part, field.name)).tolist() for field in fields(part)}


def _arrays(part: Any, *skip: str) -> dict[str, Any]:
    return {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in part
        if name not in skip
    }


def _model(contents: "Contents") -> Model:
    steps, sites = contents.preprocessing, contents.preprocessing.sites
    columns = Columns(
        blocks={block.name: block.features for block in contents.blocks},
        covariates={one.name: one.levels for one in steps.covariates},
        site=sites.column if sites else None,
        missing=steps.missing_codes,
    )
    harmoniser = None
    if sites:
        harmoniser = Harmoniser(
            names=tuple(sites.names),
            prior=Prior(*sites.prior),
            control_slopes=np.reshape(sites.control_slopes, (-1, len(sites.centre))),
            **_arrays(sites, "column", "names", "prior", "control_slopes"),
        )
    slopes = np.reshape(steps.slopes, (-1, len(steps.mean)))
    posterior = Posterior(**_arrays(contents.posterior))
    return Model(
        classes=tuple(contents.classes),
        columns=columns,
        pipeline=Pipeline(harmoniser, slopes, np.array(steps.mean), np.array(steps.gain), posterior),
        pattern=np.array(contents.pattern),
        score_sd=contents.score_sd,
        quantiles=np.array(contents.score_quantiles),
        provenance=contents.provenance.model_dump(),
    )
