"""`orgp maps`: a model's weights and activation pattern, as a table, as images and as figures."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..manifest import is_ours
from ..maps import Placement, plot_ranking, plot_weights
from ..maps.canvas import save_figure
from ..maps.captions import captions
from ..maps.nilearn_plots import draw_glass_brain
from ..maps.placement import USUAL
from ..maps.projection import gifti, in_volume, surface_images, volume_images
from ..maps.weights import Weights, as_weights
from ..output import staged
from ..paths import FORMATS, MAP_KINDS, PathLike
from ..tables import write_table
from .metrics_file import read_metrics
from .outputs import MAP_IMAGES, check_maps, image_name

log = logging.getLogger(__name__)

_REGION_COLUMNS = ["pattern_low", "pattern_high", "pattern_p"]
#: What one model writes and another may not, so that it would be taken for the new one's.
_OPTIONAL_FILES = (*(f"glass.{suffix}" for suffix in FORMATS), *MAP_IMAGES)


def export_maps(
    model_file: PathLike,
    out_dir: PathLike,
    *,
    fold_weights: PathLike | None = None,
    metrics: PathLike | None = None,
    formats: Sequence[str] = ("png",),
    volume: PathLike | None = None,
    annot: Sequence[PathLike] | None = None,
) -> Path:
    """Write every map of a model, as `orgp maps` does.

    Parameters
    ----------
    model_file, out_dir : path
    fold_weights : path, optional
        An evaluation's fold_weights.tsv, to show each weight's stability.
    metrics : path, optional
        Its metrics.json, for the pattern's intervals and p-values.
    formats : sequence of {"png", "pdf", "svg"}
        The figures' formats; PNG is always written.
    volume, annot : optional
        As for `plot_weights`.

    Returns
    -------
    pathlib.Path
        `out_dir`.

    Examples
    --------
    >>> export_maps("model.json", "maps", formats=["pdf"])  # doctest: +SKIP
    """
    out_dir = Path(out_dir)
    asked = {name.lower() for name in ([formats] if isinstance(formats, str) else formats)}
    if unknown := asked.difference(FORMATS):
        raise InputError(
            f"Figures cannot be written as {listing(sorted(unknown))}. Choose from {listing(FORMATS)}."
        )
    inputs = [model_file, fold_weights, metrics, volume, *(annot or ())]
    check_maps(out_dir, asked, inputs)
    weights = as_weights(model_file, fold_weights)
    if metrics is not None:
        weights = _with_regions(weights, metrics)
    placement = weights.placement(volume, annot)

    with staged(out_dir, inputs=inputs, remove=[out_dir / name for name in _OPTIONAL_FILES]) as folder:
        table = weights.table.copy()
        table.insert(4, "shown_on", list(placement.places.values()))
        write_table(table.reset_index(), folder / "weights.tsv")
        figures = {kind: plot_weights(weights, kind=kind, volume=volume, annot=annot) for kind in MAP_KINDS}
        figures["ranking"] = plot_ranking(weights)
        volumes = _write_images(weights, placement, folder)
        # Nilearn's outline of the brain is in MNI space.
        if volumes and placement.segmentation.space == "mni":
            figures["glass"] = draw_glass_brain(weights, placement, volumes)
        for (stem, figure), suffix in product(figures.items(), FORMATS):
            # A PDF from an earlier run is drawn again, or it would show another model than the PNG.
            if suffix in {"png", *asked} or is_ours(out_dir / f"{stem}.{suffix}"):
                save_figure(figure, folder / f"{stem}.{suffix}")
        texts = {stem: text for stem, text in captions(weights, placement).items() if stem in figures}
        (folder / "captions.json").write_text(json.dumps(texts, indent=2, ensure_ascii=False) + "\n", "utf-8")
    if placement.unshown:
        log.info("Not on the atlas, so in ranking.png alone: %s.", listing(placement.unshown))
    return out_dir


def _with_regions(weights: Weights, metrics: PathLike) -> Weights:
    """Add the pattern's intervals and p-values, if the evaluation is of this very model."""
    features = (read_metrics(metrics).get("regions") or {}).get("features", {})
    regions = pd.DataFrame.from_dict(features, orient="index", dtype=float)
    regions = regions.reindex(index=weights.table.index, columns=["pattern", *_REGION_COLUMNS])
    if np.allclose(regions["pattern"], weights.table["pattern"], rtol=1e-3, atol=1e-4):
        return replace(weights, table=weights.table.join(regions[_REGION_COLUMNS]))
    log.warning(
        "%s is not of this model, so the pattern gets no intervals or p-values. Evaluate the same study with "
        "the same options.",
        metrics,
    )
    return weights


def _write_images(
    weights: Weights, placement: Placement, folder: Path
) -> dict[tuple[str, str], nib.Nifti1Image]:
    """Write the GIFTI and NIfTI files. Return the volumes that hold a value, by kind and cortical measure."""
    measures = list(placement.panels) or [USUAL]
    in_ribbon = [measure for measure in measures if in_volume(placement, measure) != placement.deep]
    names = {kind: f"orgp {kind}" + " (simulated data)" * weights.simulated for kind in MAP_KINDS}

    keys = list(product(MAP_KINDS, measures))
    surfaces = surface_images(placement, [(weights.values(kind), measure) for kind, measure in keys])
    for ((kind, measure), image), side in product(zip(keys, surfaces, strict=True), "LR"):
        name = image_name(kind, measure if len(measures) > 1 else None, side)
        gifti(image, side, names[kind]).to_filename(folder / name)

    keys = list(product(MAP_KINDS, in_ribbon or [USUAL]))
    images = volume_images(placement, [(weights.values(kind), measure) for kind, measure in keys])
    volumes = dict(zip(keys, images, strict=True))
    for (kind, measure), image in volumes.items():
        image.header["descrip"] = names[kind]
        image.to_filename(folder / image_name(kind, measure if len(in_ribbon) > 1 else None))
    return volumes if in_ribbon or placement.deep else {}
