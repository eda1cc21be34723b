"""Which features the options mean for these sources, and whether the sources have them at all."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from .. import limits
from ..atlases import FRACTION, MEASURES, Feature, atlas_features, feature_named, load_atlas
from ..errors import InputError, hint, listing
from ..options import FAMILIES, FEATURE_SETS, Selection
from ..readers import Measurements, Request
from .derivation import Derived

logger = logging.getLogger(__name__)

_PAPER = ("thickness", "volume")
#: features.tsv's note that each family is a block, where the columns alone would make the paper's one.
BY_FAMILY = "by family"


def request_for(selection: Selection) -> Request:
    """Say what the readers must read for these options."""
    sets, families, names = _parse(selection)
    named = [feature_named(name, selection.atlas) for name in names]
    measures = families or [one.measure for one in named if one and one.atlas]
    if "all" in sets:
        return Request(tuple(MEASURES), selection.atlas, None, selection.ignore)
    others = tuple(name for name, one in zip(names, named, strict=True) if not (one and one.atlas))
    wanted = tuple(dict.fromkeys(measures if families or names else _PAPER))
    return Request(wanted, selection.atlas, others, selection.ignore, is_default=not selection.features)


def choose_features(
    derived: Derived, parts: Sequence[Measurements], rows_of: Sequence[np.ndarray], selection: Selection
) -> tuple[list[Feature], list[str]]:
    """Return the features, and the names of those that `available` did not find.

    `rows_of` gives the scans of each of `parts`, the sources that were merged.
    """
    sets, families, names = _parse(selection)
    atlas = selection.atlas or ("dk" if "paper" in sets else _default_atlas(derived))
    separate = selection.hemispheres == "separate"
    standard = atlas_features(atlas, families or _PAPER, separate=separate)
    absent: list[Feature] = []
    if names:
        features = [_named(name, atlas) for name in names]
    elif "all" in sets:
        of_folders = [rows for part, rows in zip(parts, rows_of, strict=True) if not part.columns]
        features = _shared(derived, standard, of_folders) if of_folders else []
        features += _listed((one for part in parts for one in part.columns), atlas, selection.hemispheres)
    elif not selection.features and all(part.final for part in parts):
        features = _listed((one for part in parts for one in part.final), atlas, selection.hemispheres)
    elif "available" in sets:
        features = _shared(derived, standard, rows_of)
        absent = [feature for feature in standard if feature not in features]
    else:
        features = standard
    ignored = _sides(filter(None, (feature_named(name, atlas) for name in selection.ignore)))
    if dropped := [one for one in features if ignored and not ignored.isdisjoint(_sides([one]))]:
        logger.info("Not features, since an option names them: %s.", listing(one.name for one in dropped))
        features = [feature for feature in features if feature not in dropped]

    where = derived.measured.where
    if not features and not (derived.measured.gaps or any(derived.measured.scans["fault"])):
        raise InputError(
            f"{where} has no numeric column to use as a feature. Check that it is the right file."
            if "all" in sets
            else f"No feature is common to all of {where}. {_why(derived, standard)}".strip()
        )
    features = features or standard  # each scan is then named with its own reason
    limits.check_limit(len(features), limits.FEATURES, "features", where, "Keep those that matter.")
    check_atlas(
        derived, standard if absent else features, rows_of, "Use one kind, or pass --features volumes."
    )
    require(
        derived, features, "Pass --features available to go on with the rest, or add a source that has them."
    )
    if absent and len(absent) < len(standard):
        lacking = listing(feature.name for feature in absent)
        logger.warning(
            "%d of the %d features are not in the sources: %s.", len(absent), len(standard), lacking
        )
    by_family = len(families) > 1 or (
        not selection.features and BY_FAMILY in set(derived.measured.scans["blocks"])
    )
    return in_blocks(features, by_family=by_family), [feature.name for feature in absent]


def in_blocks(features: list[Feature], *, by_family: bool) -> list[Feature]:
    """Give each family a block of its own. The paper's model has one for thickness and volumes together."""
    measures = {feature.measure for feature in features if feature.atlas}
    if len(measures) < 2 or (measures == set(_PAPER) and not by_family):
        return [feature._replace(block="mri") for feature in features]
    return [one._replace(block=MEASURES[one.measure].family if one.atlas else "mri") for one in features]


def check_atlas(
    derived: Derived, features: Sequence[Feature], rows_of: Sequence[np.ndarray], remedy: str
) -> None:
    """Refuse a source whose cortex is all in another atlas than the features'."""
    if (wanted := next((feature.atlas for feature in features if feature.is_cortical), None)) is None:
        return
    found = scans_by_atlas(derived)
    right = found.pop(wanted, np.zeros(len(derived.icv), dtype=bool))
    for atlas, has in found.items():
        if any(has[rows].any() and not right[rows].any() for rows in rows_of):
            ids, ours = derived.measured.scans["participant_id"], load_atlas(wanted).title
            theirs = load_atlas(atlas).title
            problem = (
                f"mixes two atlases: {listing(ids[has & ~right], 3)} in {theirs}, "
                f"and {listing(ids[right], 3)} "
                f"in {ours}"
                if right.any()
                else f"is not in the {ours} atlas but in the {theirs} atlas (--atlas {atlas})"
            )
            raise InputError(
                f"The cortex of {derived.measured.where} {problem}. Their regions have other borders. "
                f"{remedy}"
            )


def scans_by_atlas(derived: Derived) -> dict[str, np.ndarray]:
    """Mark the scans that have some measure of the cortex, for each atlas that any has."""
    found: dict[str, np.ndarray] = {}
    for feature, values in derived.measured.values.items():
        if feature.is_cortical:
            found[feature.atlas] = found.get(feature.atlas, False) | ~np.isnan(values)
    return {atlas: has for atlas, has in found.items() if has.any()}


def require(derived: Derived, features: Sequence[Feature], remedy: str) -> None:
    """Refuse sources that cannot hold a feature, so that the user is not shown every subject instead."""
    lacking = [
        one for one in features if not (derived.has_column(one) or all(map(derived.has_column, one.sides)))
    ]
    if lacking:
        names = [feature.name for feature in lacking]
        raise InputError(
            f"{len(lacking)} of the {len(features)} features are not in {derived.measured.where}: "
            f"{listing(names, 4)}.{hint(names[0], derived.measured.unread)} {_why(derived, lacking)}{remedy}"
        )


def _parse(selection: Selection) -> tuple[set[str], list[str], list[str]]:
    """Split `--features` into its sets, the measures of its families, and names of single features."""
    words = [word.strip() for item in selection.features or () for word in item.split(",")]
    sets = {word.lower() for word in words}.intersection(FEATURE_SETS)
    families = [FAMILIES[word.lower()] for word in words if word.lower() in FAMILIES]
    names = [word for word in words if word.lower() not in (*FEATURE_SETS, *FAMILIES)]
    choices = (*FAMILIES, *FEATURE_SETS)
    if (sets or families) and (single := next(filter(feature_named, names), None)):
        raise InputError(
            f"--features takes sets and families, or single features such as {single}, but not both."
        )
    if names and (
        sets or families or (len(names) == 1 and not feature_named(names[0]) and hint(names[0], choices))
    ):
        raise InputError(
            f"There is no feature set {names[0]!r}.{hint(names[0], choices)} Choose from {listing(choices)}."
        )
    if len(set(words)) > 1 and sets - {"available"}:
        raise InputError(
            f"--features {min(sets - {'available'})} cannot be combined with other sets or families."
        )
    return sets, sorted(set(families), key=list(MEASURES).index), names


def _sides(features: Iterable[Feature]) -> set[Feature]:
    """What was measured to give these, in whichever unit."""
    return {side.standard(unit="") for feature in features if feature.atlas for side in feature.sides}


def _default_atlas(derived: Derived) -> str:
    return min(scans_by_atlas(derived), key=lambda name: load_atlas(name).rank, default="dk")


def _named(name: str, atlas: str) -> Feature:
    known = feature_named(name, atlas) or feature_named(name)
    return known._replace(name=name) if known and known.atlas else Feature(name)


def _listed(columns: Iterable[Feature], atlas: str, hemispheres: str | None) -> list[Feature]:
    """Tables' own columns, each once, of one atlas, and with their sides as asked if they were."""
    features: dict[Feature, Feature] = {}
    for feature in columns:
        if feature.is_cortical and feature.region not in load_atlas(atlas).regions:
            continue
        feature = feature._replace(atlas=atlas) if feature.is_cortical else feature
        if hemispheres and feature.atlas:
            mean = feature.standard(hemisphere="")
            features |= {one: one for one in (mean.sides if hemispheres == "separate" else [mean])}
        else:
            features.setdefault(
                feature.standard(unit=FRACTION if feature.unit == "mm3" else feature.unit), feature
            )
    return list(features.values())


def _shared(derived: Derived, features: list[Feature], rows_of: Sequence[np.ndarray]) -> list[Feature]:
    has = np.array([derived.has(feature) for feature in features])
    # A source whose scans are all broken says nothing about which features there are.
    per_source = [found for rows in rows_of if (found := has[:, rows].any(axis=1)).any()]
    shared = np.all(per_source, axis=0) if per_source else np.zeros(len(features), dtype=bool)
    return [feature for feature, found in zip(features, shared, strict=True) if found]


def _why(derived: Derived, lacking: Sequence[Feature]) -> str:
    """Name the cause, where it is not simply that the columns are not there."""
    if any(derived.has_sides(one) and not derived.has_column(one) for one in lacking):
        return "Each region needs both its left and its right side. "
    if any(one.hemisphere and derived.has_column(one.standard(hemisphere="")) for one in lacking):
        return "Left and right are averaged there. "
    unread = {one.measure for one in map(feature_named, derived.measured.unread) if one and one.atlas}
    if others := [MEASURES[name] for name in MEASURES if name in unread]:
        families = ",".join(one.family for one in others)
        return f"It holds {listing(f'{one.title}s' for one in others)}, which --features {families} takes. "
    if not any(one.atlas for one in derived.measured.values):
        return "It has no known FreeSurfer measure; --features all takes its numeric columns as they stand. "
    return ""
