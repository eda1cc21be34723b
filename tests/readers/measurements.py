"""Simulated measurements with known answers, as FreeSurfer's table tools would name them."""

import numpy as np
import pandas as pd

from nipype_orgp.atlases import paper_features

IDS = ["sub-01", "sub-02", "sub-03"]
ICV = "EstimatedTotalIntraCranialVol"


def simulate(ids=IDS):
    """Return each side's measurements and, worked out here, the features that they should give."""
    rng = np.random.default_rng(0)
    raw, features = {ICV: rng.uniform(1.4e6, 1.6e6, len(ids)).round(2)}, {}
    for feature in paper_features():
        if feature.measure == "thickness":
            sides = rng.uniform(2.4, 2.7, (2, len(ids))).round(3)
            names = [f"{side}_{feature.region}_thickness" for side in ("lh", "rh")]
            features[feature.name] = sides.mean(axis=0)
        else:
            names = [
                side + feature.region for side in ([""] if feature.anatomy.midline else ["Left-", "Right-"])
            ]
            sides = (feature.typical * rng.uniform(0.95, 1.05, (len(names), len(ids)))).round(1)
            features[feature.name] = sides.mean(axis=0) / raw[ICV]
        raw |= dict(zip(names, sides, strict=True))
    index = pd.Index(ids, name="participant_id")
    return pd.DataFrame(raw, index).copy(), pd.DataFrame(features, index)


def save(frame, path, corner="participant_id", sep="\t"):
    frame.to_csv(path, sep=sep, index_label=corner)
    return path


def reasons(scans):
    return {one.name: one.reason for one in scans.excluded}


def assert_features(scans, expected):
    assert scans.excluded == []
    assert scans.table["participant_id"].tolist() == expected.index.tolist()
    assert scans.features == expected.columns.tolist()
    np.testing.assert_allclose(scans.table[scans.features], expected, rtol=1e-12)
