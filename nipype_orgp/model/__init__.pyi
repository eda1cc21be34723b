from .adaptation import adapt_cohort as adapt_cohort
from .covariates import MIN_CONTROLS as MIN_CONTROLS
from .design import Design as Design, Layout as Layout
from .file import load_model as load_model, model_text as model_text, save_model as save_model
from .model import Model as Model
from .pipeline import Pipeline as Pipeline, fit_pipeline as fit_pipeline
from .reference import stratified_folds as stratified_folds
from .train import fit_cohort as fit_cohort, note_fit as note_fit
from .validation import FLAGS as FLAGS, WITHHELD as WITHHELD, exclude_unscorable as exclude_unscorable
