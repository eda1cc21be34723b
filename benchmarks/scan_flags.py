"""How often the scan-level flags cry wolf on real cohorts, and how many faults they catch.

    python benchmarks/scan_flags.py $ORGP_DATA

Faults are planted one at a time in OpenNeuro's tables and in OASIS-1's volumes. A fault counts as caught if
its scan is flagged or refused, and was neither before. `--more` takes further tables of one cohort, such as
those of another atlas.
"""

import argparse
import logging
from collections import Counter
from pathlib import Path

import pandas as pd

from nipype_orgp import InputError
from nipype_orgp.cohort import read_scans
from nipype_orgp.options import FAMILIES, Selection

# What goes wrong: the columns (a pattern), and the factor.
FAULTS = {
    "ICV at 60%": ("IntraCranialVol", 0.6),
    "ICV at 75%": ("IntraCranialVol", 0.75),
    "ICV at 150%": ("IntraCranialVol", 1.5),
    "one hippocampus at 40%": ("Left-Hippocampus", 0.4),
    "one hippocampus at 70%": ("Left-Hippocampus", 0.7),
    "both hippocampi at 15%": ("Hippocampus", 0.15),
    "one hemisphere's cortex at 75%": ("lhCortexVol|Left-Cerebral-Cortex", 0.75),
    "one side of the cerebellum at 50%": ("Right-Cerebellum", 0.5),
    "one hemisphere 15% thinner": ("^lh_.*_thickness", 0.85),
    "one entorhinal cortex at 50%": ("rh_entorhinal_thickness", 0.5),
    "dura in both superior frontal gyri (x1.8)": ("superiorfrontal_thickness", 1.8),
    "volumes in cm3": ("^Left|^Right|Vol$|^CC_|^...-Ventricle|Stem|CSF", 0.001),
    "thickness in cm": ("_thickness", 0.1),
    "areas in cm2": ("h_.*_area", 0.01),
    "one region's area at 25%": ("lh_precuneus_area", 0.25),
    "one region's cortical volume at 20%": ("lh_precuneus_volume", 0.2),
}


def joined(paths: list[Path]) -> pd.DataFrame:
    tables = [pd.read_csv(path, sep="\t", index_col=0) for path in paths]
    return pd.concat(tables, axis=1).drop(columns=["eTIV", "BrainSegVolNotVent"], errors="ignore").copy()


def flags_of(table: pd.DataFrame) -> pd.Series:
    """Each scan's flags, or 'refused'."""
    everything = Selection(features=("available", *FAMILIES))
    scans = read_scans(table.rename_axis("participant_id"), everything).table.set_index("participant_id")
    return scans["flags"].reindex(table.index).fillna("refused")


def share(hits: pd.Series) -> str:
    return f"{hits.sum()}/{len(hits)} ({hits.mean():.1%})"


def count_flags(name: str, sources: list[Path], atlas: str | None = None) -> None:
    for family in FAMILIES:
        try:
            scans = read_scans(sources, Selection(features=("available", family), atlas=atlas))
        except InputError:
            continue  # the cohort lacks this family
        flags = scans.table["flags"]
        kinds = Counter(flag for text in flags if text for flag in text.split(";"))
        missing = sum("has no" in one.reason for one in scans.excluded)
        print(
            f"{name}, {family}: flagged {share(flags != '')} {dict(kinds)}; "
            f"refused {len(scans.excluded) - missing} as impossible and {missing} for missing values"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--more", type=Path, nargs="+")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    patterns = {
        "OASIS-1": "oasis1/aseg_table.tsv",
        "OpenNeuro": "openneuro/*_table.tsv",
        "QTIM": "qtim/*.tsv",
        "ENIGMA": "enigma/metr*.csv",
        "ds004604": "ds004604",
        "ABIDE I": "abide1/*_table*.tsv",
    }
    sources = {name: sorted(options.data.glob(pattern)) for name, pattern in patterns.items()}
    for name, paths in (sources | ({"more": options.more} if options.more else {})).items():
        count_flags(name, paths)
    count_flags("ds004604, DKT", sources["ds004604"], "dkt")

    cohorts = {name: joined(sources[name]) for name in ("OpenNeuro", "OASIS-1")}
    before = {name: flags_of(table) for name, table in cohorts.items()}
    stages = pd.read_csv(options.data / "oasis1/participants.tsv", sep="\t", index_col=0)["group"]
    for stage, people in stages.groupby(stages):
        print(f"OASIS-1, CDR {stage:g}: {share(before['OASIS-1'][people.index] != '')}")
    for fault, (pattern, factor) in FAULTS.items():
        results = []
        for name, table in cohorts.items():
            if columns := list(table.filter(regex=pattern)):
                planted = table.assign(**(table[columns] * factor))
                results.append(f"{name} {share(flags_of(planted)[before[name] == ''] != '')}")
        print(f"{fault}: {', '.join(results)}")


if __name__ == "__main__":
    main()
