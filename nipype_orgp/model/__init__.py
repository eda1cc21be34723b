"""Preprocessing and the GP as one fitted thing, and its file."""

from .design import Design
from .file import load_model, model_text, save_model
from .fitting import fit_model
from .model import Model
from .pipeline import Pipeline, fit_pipeline
from .reference import stratified_folds
from .screening import FLAGS
from .sites import MIN_CONTROLS

__all__ = [
    "FLAGS",
    "MIN_CONTROLS",
    "Design",
    "Model",
    "Pipeline",
    "fit_model",
    "fit_pipeline",
    "load_model",
    "model_text",
    "save_model",
    "stratified_folds",
]
