"""The words that go with each figure."""

from ..errors import listing
from ..freesurfer.regions import feature_title
from .atlas import Atlas
from .weights import Weights

MEANING = {
    "weights": (
        "A weight is the change in the score per standard deviation of one feature with all the others held "
        "fixed, so weights act together, and a negative one does not mean that the region atrophies."
    ),
    "pattern": (
        "The activation pattern is how much each feature differs, in standard deviations, between people "
        "one point of score apart, so it can be read region by region: negative means thinner or smaller at "
        "later stages."
    ),
}
_MOST_NAMED = 40


def captions(weights: Weights, atlas: Atlas) -> dict[str, str]:
    """Return the plain-text caption of weights.png, pattern.png and ranking.png, by stem."""
    notices = []
    if weights.simulated:
        notices.append("The model was trained on simulated data.")
    if not weights.has_signal:
        notices.append("The model found no signal: these values are noise, and should not be interpreted.")

    places = atlas.places(weights.table.index)
    chart_only = [feature_title(feature) for feature, place in places.items() if place == "chart"]
    off_atlas = []
    if chart_only:
        off_atlas = [
            f"Not on the atlas, and shown in the bar chart only: {listing(chart_only, _MOST_NAMED)}"
            + (" (weights.tsv marks them all)." if len(chart_only) > _MOST_NAMED else ".")
        ]
    layout = _layout(weights, atlas, set(places.values()))
    bars = ["Features are ranked by the size of their weight; lines are 95% posterior intervals."]
    if weights.folds is not None:
        bars.append(
            f"Ticks are the weights fitted in each of {len(weights.folds)} cross-validation folds, and "
            "stability is the share of those with the same sign. Folds share most of their subjects, so they "
            "vary less than new samples would."
        )
    return {
        **{kind: " ".join([*notices, meaning, *layout, *off_atlas]) for kind, meaning in MEANING.items()},
        "ranking": " ".join([*notices, *bars, *MEANING.values(), *off_atlas]),
    }


def _layout(weights: Weights, atlas: Atlas, places: set[str]) -> list[str]:
    sentences = []
    if "surface" in places:
        regions = "the supplied annotations" if atlas.annot else "the Desikan-Killiany regions of fsaverage5"
        sentences.append(f"Cortical thickness is drawn on {regions}; the medial wall is plain grey.")
        if weights.dkt and not atlas.annot:
            sentences.append(
                "The model uses the DKT atlas, whose borders differ: it has no banks of the superior "
                "temporal sulcus, frontal pole or temporal pole, and gives that cortex to their neighbours."
            )
    if "volume" in places:
        space = "the supplied segmentation" if atlas.volume else "MNI space"
        sentences.append(f"Volumes are drawn on slices of {space}, with the left hemisphere on the left.")
    if not sentences:
        sentences.append("No feature has a place on the atlas, so the values are drawn as bars.")
    else:
        sentences.append("A feature that averages left and right is drawn on both sides.")
        sentences.append("Any hatched region is not in the model.")
    return sentences
