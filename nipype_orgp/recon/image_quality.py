"""What a segmentation and its T1 say about the scan: whether it is a T1, and of a whole brain."""

import numpy as np

from .tissues import CORTEX, HIPPOCAMPUS, OTHER, VENTRICLES, WHITE

#: The area of brain at the edge of the data, on one side, that is a cut about 4 mm deep.
_CUT_MM2 = 1500
#: The same for white matter alone, in an image whose skull was stripped.
_STRIPPED_CUT_MM2 = 800
_SIDES = (("left", "right"), ("back", "front"), ("bottom", "top"))


def image_quality(t1: np.ndarray, tissue: np.ndarray, sizes: np.ndarray) -> tuple[float, float, str]:
    """Return a `Preview`'s mismatch, the intensity of white matter, and the `Preview`'s problem."""
    sample = (slice(None, None, 2),) * 3
    values = {kind: t1[sample][tissue[sample] == kind] for kind in (VENTRICLES, CORTEX, WHITE, HIPPOCAMPUS)}
    if not all(map(len, values.values())):
        mismatch, white = 1.0, float(t1.max())
        problem = "no whole brain was found in the image. Check that it is a T1 of a head"
    else:
        fluid, grey, white = medians = [
            float(np.median(values[kind])) for kind in (VENTRICLES, CORTEX, WHITE)
        ]
        nearest = {
            kind: np.abs(own[:, None] - np.array(medians)).argmin(axis=1) for kind, own in values.items()
        }
        mismatch = float(
            np.mean([np.mean(nearest[kind] != own) for kind, own in zip(values, (0, 1, 2, 1), strict=True)])
        )
        problem = _cut(t1, tissue, sizes)
        if not (fluid < 0.85 * grey and grey < 0.97 * white):
            problem = (
                f"the image lacks a T1's contrast: fluid, cortex and white matter have intensities of "
                f"{fluid:.3g}, {grey:.3g} and {white:.3g}, which should rise. Check that it is a T1 of a head"
            )
    return mismatch, white, problem


def _cut(t1: np.ndarray, tissue: np.ndarray, sizes: np.ndarray) -> str:
    """Look at the head from each side: within 2 mm of the first signal there should be scalp, not brain."""
    signal = t1 != 0
    stripped = np.count_nonzero(signal) < 2 * np.count_nonzero(tissue)
    hidden, most = (tissue == WHITE, _STRIPPED_CUT_MM2) if stripped else (tissue != OTHER, _CUT_MM2)
    areas = {}
    for axis, names in enumerate(_SIDES):
        for name, flipped in zip(names, ((), (axis,)), strict=True):
            first = np.flip(signal, flipped).argmax(axis, keepdims=True)
            steps = range(max(1, round(2 / sizes[axis])))
            depths = np.concatenate([np.minimum(first + step, t1.shape[axis] - 1) for step in steps], axis)
            exposed = np.take_along_axis(np.flip(hidden, flipped), depths, axis).any(axis)
            areas[name] = np.count_nonzero(exposed) * sizes.prod() / sizes[axis]
    side = max(areas, key=areas.__getitem__)
    if areas[side] < most:
        return ""
    return (
        f"the brain is partly outside the image: {areas[side] / 100:.0f} cm2 of it is cut through at the "
        f"{side}, so its volumes would be too small. Use a scan of the whole head"
    )
