"""The options that say how scans are segmented."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Segmentation:
    segmenter: str = "recon-all"
    coarse: bool = False
    fs_license_file: Path | None = None
    omp_nthreads: int = 1
    recon_mem_gb: float | None = None
    mem_gb: float | None = None
    recon_flags: str = ""
    retry_failed: bool = False
