from .runner import Results as Results, evaluate as evaluate
from .selection import training_rows as training_rows
from .terminal import summary as summary
