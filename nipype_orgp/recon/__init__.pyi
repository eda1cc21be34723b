from .attempts import run_job as run_job
from .installation import licence_variables as licence_variables, require_tools as require_tools
from .job import Job as Job
from .planning import blank_job as blank_job, choose_segmenter as choose_segmenter
from .preview import Preview as Preview, load_preview as load_preview
from .recon_all import RECON_ALL as RECON_ALL
from .run_samseg import SAMSEG as SAMSEG
from .segmenter import Segmenter as Segmenter, check_ready as check_ready
from .status import (
    SEGMENTERS as SEGMENTERS,
    Status as Status,
    assess as assess,
    assess_all as assess_all,
    note_differences as note_differences,
    remember as remember,
)
