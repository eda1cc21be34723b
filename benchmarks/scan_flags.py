"""How often the scan-level flags cry wolf on real cohorts, and how many faults they catch.

    python benchmarks/scan_flags.py $ORGP_DATA

Faults are planted one at a time in FreeSurfer's own tables of ds004604 and in OASIS-1's volumes. A fault
counts as caught if its scan is flagged or refused, and was neither before.
"""

import argparse
import logging
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd

from nipype_orgp.cohort import read_scans
from nipype_orgp.tables import write_table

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
    "one hemisphere 15% thinner": ("^lh_", 0.85),
    "one entorhinal cortex at 50%": ("rh_entorhinal", 0.5),
    "dura in both superior frontal gyri (x1.8)": ("superiorfrontal", 1.8),
    "volumes in cm3": ("^Left|^Right", 0.001),
    "thickness in cm": ("_thickness", 0.1),
}


def joined(paths: list[Path]) -> pd.DataFrame:
    tables = [pd.read_csv(path, sep="\t", index_col=0) for path in paths]
    return pd.concat(tables, axis=1).drop(columns=["eTIV", "BrainSegVolNotVent"], errors="ignore")


def flags_of(table: pd.DataFrame, scratch: Path) -> pd.Series:
    """Each scan's flags, or 'refused'."""
    path = write_table(table.copy().reset_index(names="participant_id"), scratch / "table.tsv")
    scans = read_scans([path], "available").table.set_index("participant_id")
    return scans["flags"].reindex(table.index).fillna("refused")


def share(hits: pd.Series) -> str:
    return f"{hits.sum()}/{len(hits)} ({hits.mean():.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    logging.disable(logging.WARNING)
    cohorts = {
        "OASIS-1": joined([data / "oasis1/aseg_table.tsv"]),
        "ds004604": joined(sorted(data.glob("tables/ds004604.*"))),
        "ABIDE I": joined(sorted(data.glob("abide1/*_table*.tsv"))),
    }
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        before = {name: flags_of(table, scratch) for name, table in cohorts.items()}
        for name, flags in before.items():
            kinds = Counter(flag for text in flags if text for flag in text.split(";"))
            print(f"{name}: {share(flags != '')} flagged or refused: {dict(kinds)}")
        stages = pd.read_csv(data / "oasis1/participants.tsv", sep="\t", index_col=0)["group"]
        for stage, people in stages.groupby(stages):
            print(f"  OASIS-1, CDR {stage:g}: {share(before['OASIS-1'][people.index] != '')}")
        abide = cohorts.pop("ABIDE I")
        too_small = abide["IntraCranialVol"] < abide["SupraTentorialVol"]
        print(f"  ABIDE I, ICV below the supratentorial volume: {share(before['ABIDE I'][too_small] != '')}")
        for fault, (pattern, factor) in FAULTS.items():
            results = []
            for name, table in cohorts.items():
                if columns := list(table.filter(regex=pattern)):
                    planted = table.assign(**(table[columns] * factor))
                    results.append(f"{name} {share(flags_of(planted, scratch)[before[name] == ''] != '')}")
            print(f"{fault}: {', '.join(results)}")


if __name__ == "__main__":
    main()
