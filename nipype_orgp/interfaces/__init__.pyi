from .model import ORGPAdapt as ORGPAdapt, ORGPFit as ORGPFit, ORGPPredict as ORGPPredict
from .reconall import ReconAll as ReconAll
from .results import (
    ORGPCompare as ORGPCompare,
    ORGPEvaluate as ORGPEvaluate,
    StudyReport as StudyReport,
    WeightMaps as WeightMaps,
)
from .samsegment import Samseg as Samseg
from .table_commands import AparcStats2Table as AparcStats2Table, AsegStats2Table as AsegStats2Table
from .tables import ExtractFeatures as ExtractFeatures, LabelVisits as LabelVisits
