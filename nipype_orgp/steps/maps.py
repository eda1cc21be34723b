"""`orgp maps`: a model's weights and activation pattern, as a table, as images and as figures."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError, listing
from ..maps import FORMATS
from ..maps.atlas import Atlas
from ..maps.captions import captions
from ..maps.figure import draw_map
from ..maps.images import surface_image, volume_image
from ..maps.ranking import plot_ranking
from ..maps.sheet import save_figure
from ..maps.weights import KINDS, as_weights
from ..output import PathLike, staged
from ..tables import write_table

log = logging.getLogger(__name__)


def export_maps(
    model_file: PathLike,
    out_dir: PathLike,
    *,
    fold_weights: PathLike | None = None,
    formats: Sequence[str] = ("png",),
    volume: PathLike | None = None,
    annot: Sequence[PathLike] | None = None,
) -> Path:
    """Write every map of a model into `out_dir`. Figures are PNG, and any other of `formats`."""
    out_dir = Path(out_dir)
    asked = {name.lower() for name in ([formats] if isinstance(formats, str) else formats)}
    if unknown := asked.difference(FORMATS):
        raise InputError(
            f"Figures cannot be written as {listing(sorted(unknown))}. Choose from {listing(FORMATS)}."
        )
    weights, atlas = as_weights(model_file, fold_weights), Atlas(volume, annot)
    places = atlas.places(weights.table.index)

    with staged(out_dir, inputs=[model_file, fold_weights, volume, *(annot or ())]) as folder:
        table = weights.table.copy()
        table.insert(4, "shown_on", list(places.values()))
        write_table(table.reset_index(), folder / "weights.tsv")
        text = json.dumps(captions(weights, atlas), indent=2, ensure_ascii=False)
        (folder / "captions.json").write_text(text + "\n", encoding="utf-8")
        for kind in KINDS:
            values, name = weights.values(kind), f"orgp {kind}" + " (simulated data)" * weights.simulated
            volume_image(values, atlas.segmentation, name).to_filename(folder / f"{kind}.nii.gz")
            for hemisphere in atlas.hemispheres:
                path = folder / f"{kind}_hemi-{hemisphere.side}.shape.gii"
                surface_image(values, hemisphere, name).to_filename(path)
        for stem in (*KINDS, "ranking"):
            figure = draw_map(weights, atlas, stem) if stem in KINDS else plot_ranking(weights)
            for suffix in FORMATS:
                # A PDF from an earlier run is drawn again, or it would show another model than the PNG.
                if suffix in {"png", *asked} or (out_dir / f"{stem}.{suffix}").is_file():
                    save_figure(figure, folder / f"{stem}.{suffix}")
    if chart_only := [feature for feature, place in places.items() if place == "chart"]:
        log.info("Not on the atlas, so in ranking.png alone: %s.", listing(chart_only))
    return out_dir
