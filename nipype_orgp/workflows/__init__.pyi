from .predict import init_predict_wf as init_predict_wf
from .recon import init_recon_wf as init_recon_wf
from .running import run_workflow as run_workflow
from .slurm import SlurmPlugin as SlurmPlugin
from .study import init_study_wf as init_study_wf
from .tables import init_tables_wf as init_tables_wf
