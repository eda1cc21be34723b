"""FreeSurfer's labels, grouped into tissues."""

import numpy as np
from numpy.typing import NDArray

OTHER, WHITE, CORTEX, HIPPOCAMPUS, VENTRICLES, NUCLEI, CEREBELLUM = range(7)
LABELS = {
    WHITE: [2, 41, 7, 46, 77, *range(251, 256)],
    CORTEX: [3, 42, *range(1000, 3000)],
    HIPPOCAMPUS: [17, 53],
    VENTRICLES: [4, 5, 14, 43, 44],
    NUCLEI: [10, 11, 12, 13, 18, 26, 49, 50, 51, 52, 54, 58],
    CEREBELLUM: [8, 47],
}


def tissues(labels: NDArray[np.integer]) -> NDArray[np.uint8]:
    """Group FreeSurfer's label ids into WHITE, CORTEX and so on."""
    table = np.zeros(3001, np.uint8)
    for tissue, ids in LABELS.items():
        table[ids] = tissue
    return table.take(labels, mode="clip")
