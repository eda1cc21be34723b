from .runner import Results as Results, evaluate as evaluate
from .saved_model import fit_training_set as fit_training_set
from .selection import training_rows as training_rows
from .terminal import comparison_summary as comparison_summary, summary as summary
