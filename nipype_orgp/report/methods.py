"""A methods paragraph written from what a run really did, with the works that it cites."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import NamedTuple

from ..atlases import ASEG, FRACTION, MEASURES, Feature, load_atlas
from ..model import Model
from .contrasts import distinct_contrasts
from .formatting import Result, class_name, count, people, series

REFERENCES = {
    "Chu and Ghahramani, 2005": "Chu W, Ghahramani Z (2005). Gaussian processes for ordinal regression. "
    "Journal of Machine Learning Research 6:1019-1041.",
    "Desikan et al., 2006": "Desikan RS, Ségonne F, Fischl B, et al. (2006). An automated labeling system "
    "for subdividing the human cerebral cortex on MRI scans into gyral based regions of interest. "
    "NeuroImage 31:968-980. doi:10.1016/j.neuroimage.2006.01.021",
    "Destrieux et al., 2010": "Destrieux C, Fischl B, Dale A, Halgren E (2010). Automatic parcellation of "
    "human cortical gyri and sulci using standard anatomical nomenclature. NeuroImage 53:1-15. "
    "doi:10.1016/j.neuroimage.2010.06.010",
    "Doyle et al., 2014": "Doyle, Westman, Marquand, et al. (2014). Predicting progression of Alzheimer's "
    "disease using ordinal regression. PLoS ONE 9(8).",
    "Fischl, 2012": "Fischl B (2012). FreeSurfer. NeuroImage 62:774-781. "
    "doi:10.1016/j.neuroimage.2012.01.021",
    "Gorgolewski et al., 2011": "Gorgolewski K, Burns CD, Madison C, et al. (2011). Nipype: a flexible, "
    "lightweight and extensible neuroimaging data processing framework in Python. "
    "Frontiers in Neuroinformatics 5:13. doi:10.3389/fninf.2011.00013",
    "Haufe et al., 2014": "Haufe S, Meinecke F, Görgen K, et al. (2014). On the interpretation of weight "
    "vectors of linear models in multivariate neuroimaging. NeuroImage 87:96-110. "
    "doi:10.1016/j.neuroimage.2013.10.067",
    "Johnson et al., 2007": "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray "
    "expression data using empirical Bayes methods. Biostatistics 8:118-127. "
    "doi:10.1093/biostatistics/kxj037",
    "Klein and Tourville, 2012": "Klein A, Tourville J (2012). 101 labeled brain images and a consistent "
    "human cortical labeling protocol. Frontiers in Neuroscience 6:171. doi:10.3389/fnins.2012.00171",
}
_LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy"}


class Methods(NamedTuple):
    text: str
    references: list[str]


def write_methods(model: Model, metrics: Result, freesurfer_versions: Iterable[str]) -> Methods:
    """`freesurfer_versions` holds the version of each scan, or '' where its source did not say."""
    sentences = [
        *_sample(metrics),
        *_features(model, metrics, set(freesurfer_versions)),
        *_model(model),
        *_designs(metrics),
        *_statistics(metrics),
        _software(model),
    ]
    text = " ".join(sentences)
    return Methods(text, [reference for citation, reference in REFERENCES.items() if citation in text])


def _sample(metrics: Result) -> Iterator[str]:
    cohort, classes = metrics["cohort"], metrics["classes"]
    sizes = {label: f"{label} (n = {count(n)})" for label, n in cohort["counts"].items()}
    if metrics["simulated"]:
        yield "All data were simulated."
    yield (
        f"The sample held {people(sum(cohort['counts'][name] for name in classes))} in {len(classes)} "
        f"ordered classes: {series(sizes[name] for name in classes)}."
    )
    if others := [text for label, text in sizes.items() if label not in classes]:
        yield f"People labelled {series(others, 'or')} were scored but not trained on."
    if cohort["excluded"]:
        yield f"We excluded {count(cohort['excluded'], 'subject or scan', 'subjects or scans')} as unusable."


def _features(model: Model, metrics: Result, versions: set[str]) -> Iterator[str]:
    mri = [one for one in model.feature_types.values() if one.block == "mri"]
    known_features = [one for one in mri if one.atlas]
    families: dict[tuple[str, str, str], list[Feature]] = {}
    for one in known_features:
        families.setdefault((one.atlas, one.measure, one.unit), []).append(one)
    parts = []
    for (name, measure, unit), group in families.items():
        n, atlas = len({one.region for one in group}), load_atlas(name)
        what = f"the {MEASURES[measure].title} of {count(n, 'region')} of the {atlas.title} atlas"
        part = count(n, "regional volume") if name == ASEG else f"{what} ({atlas.citation})"
        parts.append(part + " divided by intracranial volume" * (unit == FRACTION))
    if parts:
        known = series(sorted(versions - {""}))
        unknown = "version not recorded" + " for some scans" * bool(known) if "" in versions else ""
        source = f"from FreeSurfer ({'; '.join(filter(None, [known, unknown, 'Fischl, 2012']))})"
        if metrics["simulated"]:
            source = "simulated in the format of FreeSurfer (Fischl, 2012)"
        sides = {
            "kept apart" if one.hemisphere else "averaged"
            for one in known_features
            if not one.anatomy.midline
        }
        how = f", with left and right {sides.pop()}" if len(sides) == 1 else ""
        yield f"Features, {source}, were {series(parts)}{how}."
    if n := len(mri) - len(known_features):
        yield f"The features included {count(n, 'table column')}, used as supplied."
    if absent := metrics["cohort"]["absent"]:
        names = f" ({series(absent)})" if len(absent) <= 5 else ""
        yield f"The data lacked {len(absent)} of the features asked for{names}."
    if extra := [f"{name} ({count(len(block), 'feature')})" for name, block in model.blocks.items()][1:]:
        yield f"We added {series(extra)}; each block of features had its own prior variance."
    if model.site:
        kept = series(["class", *model.covariates])
        yield (
            f"Differences in MRI features between sites ({len(model.sites)} in the final model) "
            f"were removed with ComBat (Johnson et al., 2007), estimated with {kept} in the regression and "
            "applied without the label of the person being scored."
        )
    if model.covariates:
        yield (
            f"Linear effects of {series(model.covariates)} were estimated in the training set's "
            f"control group ({class_name(model.classes[0])}) and removed from everyone."
        )


def _model(model: Model) -> Iterator[str]:
    yield (
        "Standardised features entered an ordinal Gaussian process with a linear kernel and a probit "
        "likelihood (Chu and Ghahramani, 2005; Doyle et al., 2014), whose prior variance and thresholds "
        "maximised the Laplace approximation to the evidence. The ORCHID score is the posterior mean of the "
        "latent function. Class probabilities were recalibrated to equal priors, and the most probable class "
        "was predicted. Each person's class range spanned that class and every class whose central 90% of "
        "cross-validated training scores (one-sided for the end classes) held their score."
    )
    if not model.has_signal:
        yield "The final model found no signal in the features."


def _cross_validation(result: Result, group: str | None) -> str:
    text = f"{result['folds']}-fold cross-validation"
    text = f"{text} that held out whole groups ({group})" if group else f"stratified {text}"
    return text + (f", repeated {result['repeats']} times" if result["repeats"] > 1 else "")


def _designs(metrics: Result) -> Iterator[str]:
    settings, designs = metrics["settings"], metrics["designs"]
    if settings["test"]:
        training = sum(metrics["cohort"]["training"][name] for name in metrics["classes"])
        yield (
            f"The model was trained on {people(training)} and tested on an independent cohort of "
            f"{count(metrics['n'])} ({' = '.join(settings['test'])})."
        )
        for name, where in (("cross_validation", "The training cohort"), ("pooled", "The pooled sample")):
            if name in designs:
                yield f"{where} was evaluated by {_cross_validation(designs[name], settings['group'])}."
    else:
        yield f"Performance was estimated by {_cross_validation(metrics, settings['group'])}."
    yield f"Preprocessing and tuning were fitted within each training set (random seed {settings['seed']})."
    for name, result in designs.items():
        where = {"independent": "the independent test", "pooled": "the pooled cross-validation"}.get(
            name, "cross-validation"
        )
        if adapted := result["sites"]["adapted"]:
            yield (
                f"In {where}, harmonisation was adapted to {count(len(adapted), 'held-out site')} on "
                f"{count(sum(adapted.values()), 'randomly chosen control')}, left out of the metrics."
            )
        if unadapted := result["sites"]["unadapted"]:
            yield (
                f"In {where}, {people(sum(unadapted.values()))} at {series(unadapted)} were scored without "
                "adaptation, for lack of controls."
            )


def _statistics(metrics: Result) -> Iterator[str]:
    positive = series(metrics["contrasts"]["all"]["positive"], "or")
    titles = "; ".join(one["title"] for one in distinct_contrasts(metrics).values())
    yield (
        f"For sensitivity, specificity, balanced accuracy and AUC ({titles}), a prediction of {positive} "
        "counted as positive."
    )
    intervals = {name == "independent": one["interval_method"] for name, one in metrics["designs"].items()}
    for independent, method in intervals.items():
        yield f"For {'the independent test' if independent else 'cross-validation'}, {method}"
    if test := metrics["permutation"]:
        within = f" within {test['within']}" if test["within"] else ""
        yield (
            f"Balanced accuracy over all classes was tested against {count(test['n'], 'permutation')} of the "
            f"labels{within}, refitting every step each time."
        )
    if clinical := metrics["clinical"]:
        yield f"The score was correlated with {clinical['column']} by Spearman's rho."
    if any(result["groups"] for result in metrics["designs"].values()):
        yield "Untrained groups were compared with each class by two-sample Kolmogorov-Smirnov tests."
    if metrics["baselines"]:
        names = series(one["title"] for one in metrics["baselines"].values())
        yield f"Baselines ({names}) were compared by paired differences on the same training and test sets."
    yield "Weights were converted to activation patterns for interpretation (Haufe et al., 2014)."


def _software(model: Model) -> str:
    fitted = model.provenance["versions"]
    libraries = [f"{title} {fitted[name]}" for name, title in _LIBRARIES.items() if name in fitted]
    libraries += [f"{name} {version(name)}" for name in ("scikit-learn", "Nilearn", "Matplotlib")]
    return (
        f"Analyses used nipype-orgp {fitted['nipype-orgp']}, a plugin for Nipype (Gorgolewski et al., 2011), "
        f"with {series(libraries)}."
    )
