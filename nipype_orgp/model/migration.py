"""From each older format of model.json to the next."""

from typing import Any

import numpy as np

from ..atlases import Feature, paper_features

Json = dict[str, Any]


def from_format_1(old: Json) -> Json:
    """Format 1 knew only the paper's features, over the ICV, and gave a category's first level no term."""
    steps, sites, provenance = old["preprocessing"], old["preprocessing"]["sites"], old["provenance"]
    atlas = provenance["atlas"].lower()
    paper = {one.name: one._replace(atlas=atlas) if one.is_cortical else one for one in paper_features()}
    scan, *extra = old["blocks"]
    features = [paper.get(name, Feature(name)) for name in scan["features"]]
    m = len(features)
    features += [Feature(name, block=one["name"], of_scan=False) for one in extra for name in one["features"]]

    def variable(name: str, role: str, levels: list[str] | None = None) -> Json:
        return {"name": name, "role": role, "levels": levels, "missing": steps["missing_codes"].get(name)}

    variables = [variable(one["name"], "covariate", one["levels"]) for one in steps["covariates"]]
    variables += [variable(sites["column"], "site", sites["names"])] if sites else []
    variables += [variable(one.name, "feature") for one in features[m:]]

    def with_first_levels(slopes: list[list[float]], width: int) -> list[list[float]]:
        rows = iter(slopes)
        levels = (range(len(one["levels"])) if one["levels"] else [1] for one in steps["covariates"])
        return [next(rows) if level else [0.0] * width for some in levels for level in some]

    slopes = with_first_levels(steps["slopes"], len(features))
    if sites:
        controls = {"mean": sites["control_mean"], "sd": sites["control_sd"]}
        controls["slopes"] = with_first_levels(sites["control_slopes"], m)
    else:
        controls = {**_implied_controls(old, m), "slopes": [row[:m] for row in slopes]}
    return {
        **{key: old[key] for key in ("classes", "posterior", "pattern", "score_sd", "score_quantiles")},
        # Its program is not known, so it withholds nothing.
        "provenance": provenance | {"atlas": atlas, "programs": [""], "class_values": {}, "card": ""},
        "features": [one._asdict() for one in features],
        "variables": variables,
        "ranges": {},
        "preprocessing": {
            "head_size": "icv",
            "offsets": [0.0] * m,
            "harmoniser": sites
            and {key: sites[key] for key in ("names", "centre", "shift", "scale", "prior")},
            "slopes": slopes,
            "controls": controls,
            "mean": steps["mean"],
            "inv_scale": steps["gain"],
            "stand_ins": {},
            "loadings": old["pattern"],
            "class_gaps": (
                np.mean(old["score_quantiles"], axis=1) - np.mean(old["score_quantiles"][0])
            ).tolist(),
        },
        "pattern_of": "",
        "risk": None,
    }


def _implied_controls(old: Json, m: int) -> Json:
    """Without sites it did not describe the controls, but their scores and the pattern do."""
    steps, scores = old["preprocessing"], old["score_quantiles"][0]
    pattern, inv_scale = np.array(old["pattern"][:m]), np.array(steps["gain"][:m])
    scale = 1 / np.where(inv_scale > 0, inv_scale, np.inf)
    centre, spread = np.mean(scores) - old["posterior"]["weights"][-1], np.std(scores)
    variance = np.maximum(1 - (pattern * old["score_sd"]) ** 2, 0) + (pattern * spread) ** 2
    return {
        "mean": (steps["mean"][:m] + pattern * centre * scale).tolist(),
        "sd": (variance**0.5 * scale).tolist(),
    }
