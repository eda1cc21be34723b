"""What is safe to do about a reconstruction: reuse it, make it, or refuse. Nothing here runs recon-all."""

from .attempts import attempt, conclude, exclusive
from .installation import check_ready, licence_variables, require_tools
from .job import Job
from .status import Status, assess, assess_all, remember

__all__ = [
    "Job",
    "Status",
    "assess",
    "assess_all",
    "attempt",
    "check_ready",
    "conclude",
    "exclusive",
    "licence_variables",
    "remember",
    "require_tools",
]
