"""Saving and loading model.json. It is plain JSON, and every number in it survives exactly."""

import hashlib
import json
import logging
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import limits
from ..atlases import Feature
from ..cohort import Variable
from ..errors import InputError, listing
from ..gp import CompactPosterior, ExactPosterior
from ..output import staged_file
from ..paths import PathLike
from ..shipped import model_path
from .covariates import Controls
from .design import Layout
from .migration import Json, from_format_1
from .missing import StandIn
from .model import Model
from .pipeline import Pipeline
from .ranges import Range
from .risk import Horizon, Risk
from .sites import Harmoniser, Prior

logger = logging.getLogger(__name__)

FORMAT = "nipype-orgp model"
FORMAT_VERSION = 2
_MIGRATIONS = {1: from_format_1}
#: The only whole numbers of a model file are under these keys.
_COUNTS = ("class_counts", "seed", "adapted_sites", "n", "events")
_REMEDY = "Use the file as `orgp fit` wrote it, or fit the model again."


def save_model(model: Model, path: PathLike) -> Path:
    """Write `model` to `path`, atomically."""
    path = Path(path)
    with staged_file(path) as new:
        new.write_text(model_text(model), encoding="utf-8")
    return path


def model_text(model: Model) -> str:
    """Return the text of model.json: a line for each of its parts."""
    if isinstance(model.pipeline.posterior, ExactPosterior):
        logger.warning(
            "This model comes from a file of format 1, and keeps its covariance, which can show who was "
            "trained on. Fit it again before you share it."
        )
    elif (others := model.class_counts.sum() - model.class_counts.max()) < limits.FEWEST_PEOPLE:
        raise InputError(
            f"Only {others} of the training set are outside {model.classes[model.class_counts.argmax()]}, so "
            f"the weights would give their scans away. A model is saved from {limits.FEWEST_PEOPLE} or more."
        )
    steps = _plain(model.pipeline)
    contents = {
        **{key: _plain(getattr(model, key)) for key in ("classes", "provenance")},
        "features": _plain(model.layout.features),
        "variables": _plain(model.variables),
        "ranges": {name: list(known) for name, known in model.ranges.items()},
        "posterior": steps.pop("posterior"),
        "preprocessing": {"head_size": model.layout.head_size, **steps},
        **{key: _plain(getattr(model, key)) for key in ("pattern", "pattern_of", "score_sd")},
        "score_quantiles": _plain(model.quantiles),
        "risk": _plain(model.risk),
    }
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": _checksum(contents), **contents}
    lines = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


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
    from pydantic import ValidationError

    from .schema import Contents

    document = _read(model_path(path))
    version, checksum = document.pop("format_version", None), document.pop("sha256", None)
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"The model {path} has format version {version!r}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade nipype-orgp to the release that wrote it, or a later one."
        )
    try:
        # Some JSON tools write 1.0 as 1.
        is_intact = checksum == _checksum(document) or checksum == _checksum(_with_floats(document))
        for older in range(version, FORMAT_VERSION):
            document = _MIGRATIONS[older](document)
        contents = Contents.model_validate(document).model_dump()
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, one['loc']))} {one['msg']}".strip() for one in error.errors())
        raise InputError(f"The model {path} is damaged: {listing(faults, 5)}. {_REMEDY}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError):
        raise InputError(f"The model {path} is damaged. {_REMEDY}") from None
    if not is_intact:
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
    return document


def _checksum(contents: Json) -> str:
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def _with_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _COUNTS else _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    return float(value) if type(value) is int else value


def _plain(value: Any) -> Any:
    """Return `value` in JSON's own types."""
    if isinstance(value, Prior | np.ndarray | np.generic):
        return np.where(np.isnan(value), None, value).tolist()  # type: ignore[call-overload]
    if is_dataclass(value) or hasattr(value, "_asdict"):
        value = vars(value) if is_dataclass(value) else value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _arrays(part: Json) -> Json:
    return {name: np.array(value) if isinstance(value, list) else value for name, value in part.items()}


def _tuples(part: Json) -> Json:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in part.items()}


def _model(contents: Json) -> Model:
    steps, posterior = _arrays(contents["preprocessing"]), contents["posterior"]
    head_size, controls = steps.pop("head_size"), _arrays(steps["controls"])
    steps["class_gaps"] = steps["class_gaps"].astype(float)
    steps["slopes"] = steps["slopes"].reshape(-1, len(steps["mean"]))
    steps["controls"] = Controls(
        **controls | {"slopes": controls["slopes"].reshape(-1, len(controls["mean"]))}
    )
    steps["stand_ins"] = {name: StandIn(**_arrays(one)) for name, one in steps["stand_ins"].items()}
    if sites := steps["harmoniser"]:
        names, prior = tuple(sites.pop("names")), Prior(*sites.pop("prior"))
        steps["harmoniser"] = Harmoniser(names=names, prior=prior, **_arrays(sites))
    kind = ExactPosterior if "covariance" in posterior else CompactPosterior
    if risk := contents["risk"]:
        risk = Risk(**risk | {"horizons": tuple(Horizon(**one) for one in risk["horizons"])})
    return Model(
        classes=tuple(contents["classes"]),
        layout=Layout(tuple(Feature(**one) for one in contents["features"]), head_size),
        variables=tuple(Variable(**_tuples(one)) for one in contents["variables"]),
        ranges={name: Range(*known) for name, known in contents["ranges"].items()},
        pipeline=Pipeline(**steps, posterior=kind(**_arrays(posterior))),
        quantiles=np.array(contents["score_quantiles"], dtype=float),
        risk=risk,
        **_arrays({key: contents[key] for key in ("pattern", "pattern_of", "score_sd", "provenance")}),
    )
