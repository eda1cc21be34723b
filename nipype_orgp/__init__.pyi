from .errors import InputError as InputError
from .freesurfer import read_features as read_features
from .gp.estimator import OrdinalGP as OrdinalGP
from .maps import plot_weights as plot_weights
from .model import load_model as load_model

__version__: str
