"""A spreadsheet file as rows."""

import logging
import warnings
from pathlib import Path

from .. import limits
from ..errors import InputError
from .layout import Row, names_ids
from .storage import cell_text

logger = logging.getLogger(__name__)

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def workbook_rows(path: Path, id_column: str | None) -> list[Row]:
    """Read the first sheet that names the IDs, which passes over a page of notes."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        # The option that would quiet calamine's notice on merged cells is not in its older releases.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            book = CalamineWorkbook.from_filelike(file)
            sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be opened as a workbook ({error}). Save it again, with no password."
        ) from error
    used = {}
    for sheet in sheets:
        limits.check_limit(sheet.height - 1, limits.SUBJECTS, "rows", path, limits.SPLIT)
        rows = [Row.of(list(map(cell_text, row))) for row in sheet.to_python(skip_empty_area=False)]
        if any(row.size for row in rows):
            used[sheet.name] = rows
    with_ids = (name for name in used if any(names_ids(row.cells(), id_column) for row in used[name][:20]))
    chosen = next(with_ids, next(iter(used), ""))
    if len(used) > 1:
        logger.warning("%s has %d sheets; only %r is read.", path, len(used), chosen)
    return used.get(chosen, [])
