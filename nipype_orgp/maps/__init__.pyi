from .atlas import scale_limit as scale_limit, unshown as unshown
from .captions import MEANING as MEANING
from .cuts import plot_volume as plot_volume
from .figure import plot_weights as plot_weights
from .painter import BrainPainter as BrainPainter
from .palette import ABSENT as ABSENT, WALL as WALL, colours as colours
from .ranking import plot_ranking as plot_ranking
from .surface import load_hemisphere as load_hemisphere

FORMATS: tuple[str, ...]
