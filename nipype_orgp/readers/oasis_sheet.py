"""The spreadsheets of OASIS-1 and OASIS-2, whose one measurement of a scan is its ICV, in cm3."""

from dataclasses import replace

import numpy as np

from ..atlases import SPARE_ICV
from ..tables import Table
from . import plain_table
from .measurements import Measurements, Request

READS, RANK = Table, 60


def claims(table: Table) -> bool:
    return all(table.find(name) for name in ("eTIV", "nWBV", "ASF"))


def read(table: Table, request: Request) -> Measurements:
    measured = plain_table.read(table, request)
    icv = measured.values[SPARE_ICV]
    # Someone may have converted it already.
    return replace(measured, values=measured.values | {SPARE_ICV: np.where(icv < 1e4, 1000 * icv, icv)})
