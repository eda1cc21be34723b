"""What a Slurm job runs: the one node that is stored in its folder."""

import json
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from nipype import config
from nipype.utils.filemanip import loadpkl

NODE = "node.pklz"
#: Written last. It holds the node's `error` and its `traceback`, both empty if the node succeeded.
OUTCOME = "outcome.json"


def run_job(folder: Path) -> int:
    if (folder / OUTCOME).exists():  # an sbatch that timed out had submitted the job after all
        return 0
    outcome = {"error": "", "traceback": ""}
    try:
        node, updatehash = loadpkl(folder / NODE)
        for section, settings in node.config.items():  # the parser takes a lone % in a path for a reference
            config.update_config(
                {section: {key: str(text).replace("%", "%%") for key, text in settings.items()}}
            )
        node.run(updatehash=updatehash)
    except Exception as error:
        message = str(error)
        with suppress(Exception):  # the interface's own message, if it got as far as running
            message = node.result.runtime.traceback_args[0]
        outcome = {"error": message, "traceback": traceback.format_exc()}
    (folder / "outcome.part").write_text(json.dumps(outcome))
    (folder / "outcome.part").rename(folder / OUTCOME)
    return 1 if outcome["traceback"] else 0


if __name__ == "__main__":
    sys.exit(run_job(Path(sys.argv[1])))
