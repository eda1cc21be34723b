"""Rasterise a hemisphere's lateral, medial and ventral views.

Matplotlib's 3-D axes sort and fill each triangle in one flat colour, on every draw. Here all the triangles
of a view are scan-converted at once, and borders cut through them, so regions get smooth outlines.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .palette import WALL
from .surface import Hemisphere
from .tile import FINE, PAGE, TISSUE, Tile, outline

VIEWS = ("lateral", "medial", "ventral")
_MARGIN = 3  # pixels, for the outline
_SMOOTHING_STEPS = 5
_LAMP = np.array([-0.2, -0.35, 0.915], np.float32)  # above the viewer's left shoulder
_MIXED = -3


def camera(side: str, view: str) -> NDArray[np.float32]:
    """Return the rows (rightwards, downwards, towards the viewer) in RAS. No view is mirrored."""
    if view == "ventral":  # the front points left, which puts the left hemisphere on top
        return np.array([[0, -1, 0], [1, 0, 0], [0, 0, -1]], np.float32)
    x = -1 if (side == "L") == (view == "lateral") else 1
    return np.array([[0, x, 0], [0, 0, -1], [x, 0, 0]], np.float32)


@lru_cache(maxsize=4)
def render_views(hemisphere: Hemisphere, width: int, line: int) -> tuple[Tile, ...]:
    """Return a tile per view, each `width` pixels from the front of the brain to its back."""
    vertices, faces = hemisphere.vertices, hemisphere.faces
    corners = vertices[faces]
    face_normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    entries = (np.ones(faces.size, np.float32), faces.ravel(), np.arange(len(faces) + 1) * 3)
    incidence = sparse.csr_array(entries, shape=(len(faces), len(vertices)))
    neighbours = incidence.T @ incidence
    normals = neighbours @ (incidence.T @ face_normals)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    labels, margins = _candidate_regions(hemisphere, neighbours)
    scale = FINE * (width - 2 * _MARGIN) / np.ptp(vertices[:, 1])

    tiles = []
    for view in VIEWS:
        axes = camera(hemisphere.side, view)
        seen = vertices @ axes.T
        points = (seen[:, :2] - seen[:, :2].min(0)) * scale + FINE * _MARGIN
        height = int(points[:, 1].max() / FINE) + _MARGIN + 1
        facing = np.flatnonzero(face_normals @ axes[2] > 1e-9)
        order = facing[np.argsort(seen[faces[facing], 2].sum(1))]
        triangles = points[faces[order]]
        nearest = _scan(triangles, (FINE * height, FINE * width))
        fine = _label(nearest, triangles, labels[order], margins[order])

        lit = hemisphere.shade * np.clip(0.76 + 0.27 * normals @ (_LAMP @ axes), 0.76, 1)
        index = fine[::FINE, ::FINE].copy()
        planes = _planes(triangles, lit[faces[order]][..., None])
        rows, columns = np.ogrid[: FINE * height : FINE, : FINE * width : FINE]
        light = _evaluate(planes, nearest[::FINE, ::FINE], columns, rows)[0].clip(0, 1)
        light = np.where(index == TISSUE, WALL[0] / 255 * (0.3 + 0.78 * light), light)
        light[index == PAGE] = 1
        tiles.append(Tile(hemisphere.parcels, index, outline(light, fine, line)))
    return tuple(tiles)


def _candidate_regions(hemisphere: Hemisphere, neighbours: sparse.csr_array) -> tuple[NDArray, NDArray]:
    """Return each face's three likeliest regions (m, 3), and the first's lead over the others (m, 3, 2).

    A region's membership, 1 on its vertices and 0 elsewhere, is blurred over the mesh. A point goes to the
    region with the most, which puts the border on a smooth curve through the zigzag of vertices.
    """
    faces = hemisphere.faces
    membership = np.eye(len(hemisphere.parcels) + 3, dtype=np.float32)[hemisphere.labels + 1]
    blur = sparse.diags_array(1 / neighbours.sum(1).clip(1)) @ neighbours
    for _ in range(_SMOOTHING_STEPS):
        membership = blur @ membership
    winners = membership.argmax(1)[faces]
    best = np.repeat(winners[:, :1], 3, axis=1)
    mixed = np.flatnonzero((winners != best).any(1))
    best[mixed] = np.argsort(-membership[faces[mixed]].sum(1), axis=1)[:, :3]
    at_corners = membership[faces[:, :, None], best[:, None, :]]
    return (best - 1).astype(np.int16), at_corners[..., :1] - at_corners[..., 1:]


def _ranges(starts: NDArray, counts: NDArray) -> NDArray[np.int32]:
    """Concatenate range(start, start + count) for each pair."""
    offsets = (starts - (np.cumsum(counts) - counts)).astype(np.int32)
    return np.repeat(offsets, counts) + np.arange(counts.sum(), dtype=np.int32)


def _scan(triangles: NDArray, shape: tuple[int, int]) -> NDArray[np.int32]:
    """Return, for each pixel, the last of `triangles` (m, 3, 2) that covers it, or -1."""
    by_height = np.take_along_axis(triangles, triangles[..., 1].argsort(1)[..., None], 1)
    top, bottom = np.ceil(by_height[:, ::2, 1].T).astype(np.int32)
    face = np.repeat(np.arange(len(triangles), dtype=np.int32), bottom - top)
    y = _ranges(top, bottom - top)
    (x0, x1, x2), (y0, y1, y2) = np.repeat(by_height.T, bottom - top, axis=2)
    upper = y < y1

    def crossing(xa: NDArray, ya: NDArray, xb: NDArray, yb: NDArray) -> NDArray:
        # Faces that share an edge do the same sum for it, so no pixel falls between them.
        return np.ceil(xa + (xb - xa) * (y - ya) / (yb - ya)).astype(np.int32)

    long = crossing(x0, y0, x2, y2)
    short = crossing(*(np.where(upper, a, b) for a, b in ((x0, x1), (y0, y1), (x1, x2), (y1, y2))))
    lengths = np.abs(long - short)
    nearest = np.full(shape[0] * shape[1], -1, np.int32)
    np.maximum.at(nearest, _ranges(y * shape[1] + np.minimum(long, short), lengths), np.repeat(face, lengths))
    return nearest.reshape(shape)


def _planes(triangles: NDArray, values: NDArray) -> NDArray[np.float32]:
    """Fit a x + b y + c to `values` (m, 3, k) at each triangle's corners; return (k, 3, m)."""
    (x0, x1, x2), (y0, y1, y2) = triangles.T.astype(float)
    v0, v1, v2 = values.transpose(1, 2, 0)
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    area[area == 0] = np.inf
    a = ((v1 - v0) * (y2 - y0) - (v2 - v0) * (y1 - y0)) / area
    b = ((v2 - v0) * (x1 - x0) - (v1 - v0) * (x2 - x0)) / area
    return np.stack([a, b, v0 - a * x0 - b * y0], axis=1).astype(np.float32)


def _evaluate(planes: NDArray, face: NDArray, x: NDArray, y: NDArray) -> list[NDArray]:
    face, x, y = face.astype(np.intp), x.astype(np.float32), y.astype(np.float32)
    return [a.take(face) * x + b.take(face) * y + c.take(face) for a, b, c in planes]


def _label(nearest: NDArray, triangles: NDArray, labels: NDArray, margins: NDArray) -> NDArray[np.int16]:
    """Return each pixel's region; only those in a face that a border crosses need any arithmetic."""
    plain = np.where(labels[:, 0] == labels[:, 1], labels[:, 0], _MIXED)
    fine = np.append(plain, [PAGE]).astype(np.int16).take(nearest)
    pixels = np.flatnonzero(fine == _MIXED)
    face = nearest.take(pixels)
    y, x = np.divmod(pixels, fine.shape[1])
    second, third = _evaluate(_planes(triangles, margins), face, x, y)
    winner = np.where(np.minimum(second, third) >= 0, 0, 1 + (third < second))
    fine.put(pixels, labels[face, winner])
    return fine
