"""What a Slurm job runs: the one node that is stored in its folder."""

import sys
import traceback
from pathlib import Path

from nipype import config
from nipype.utils.filemanip import loadpkl

NODE = "node.pklz"
#: Written last. It is empty if the node succeeded, and otherwise holds the traceback.
OUTCOME = "outcome.txt"


def run_job(folder: Path) -> int:
    failure = ""
    try:
        node, updatehash = loadpkl(folder / NODE)
        for section, settings in node.config.items():  # the parser takes a lone % in a path for a reference
            config.update_config(
                {section: {key: str(text).replace("%", "%%") for key, text in settings.items()}}
            )
        node.run(updatehash=updatehash)
    except Exception:
        failure = traceback.format_exc()
    (folder / "outcome.part").write_text(failure)
    (folder / "outcome.part").rename(folder / OUTCOME)
    return 1 if failure else 0


if __name__ == "__main__":
    sys.exit(run_job(Path(sys.argv[1])))
