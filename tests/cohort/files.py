"""Small tables on disk, from lines of text."""

from nipype_orgp.cohort import load_cohort
from nipype_orgp.options import Study


def write(folder, name, *lines):
    path = folder / name
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def load(folder, scans, *sheet, ignore=(), earlier=(), **options):
    """Join a sheet to `scans`, whose one feature, x, is each scan's position from 1. A "!" breaks a scan."""
    rows = [f"{name.rstrip('!')},{'' if '!' in name else x}" for x, name in enumerate(scans.split(), 1)]
    source = write(folder, "scans.csv", "participant_id,x", *rows)
    study = Study(participants=write(folder, "sheet.csv", *sheet), features="all", **options)
    return load_cohort([source], study, ignore=ignore, earlier=earlier)


def chosen(cohort):
    return dict(zip(cohort.table["participant_id"], cohort.table["x"], strict=True))


def reasons(excluded):
    return {one.participant_id: one.reason for one in excluded}
