"""The table that SynthSeg's --vol writes, where each row is named after its image."""

import re

from ..tables import Table
from .measurements import Measurements, Request
from .plain_table import read_named

READS, RANK = Table, 60

_IMAGE = re.compile(r"(?:.*[/\\])?(.+?)(?:_T1w)?(?:\.nii(?:\.gz)?|\.mgz)?")


def claims(table: Table) -> bool:
    return all(table.find(name) for name in ("left inferior lateral ventricle", "left cerebral cortex"))


def read(table: Table, request: Request) -> Measurements:
    ids = [found[1] if (found := _IMAGE.fullmatch(name)) else name for name in table.ids]
    return read_named(table, ids, request, None)
