from .figure import plot_weights as plot_weights
from .nilearn_plots import plot_volume as plot_volume
from .painter import BrainPainter as BrainPainter
from .palette import WALL as WALL, colours as colours
from .placement import Placement as Placement
from .projection import to_surface as to_surface, to_volume as to_volume
from .ranking import plot_ranking as plot_ranking
from .weights import as_weights as as_weights
