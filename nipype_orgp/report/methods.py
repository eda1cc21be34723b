"""A methods paragraph written from what a run really did, with the works that it cites."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import pandas as pd

from ..atlases import ASEG, MEASURES, Feature, load_atlas
from ..cohort import column_or_blank
from ..errors import Exclusion
from ..freesurfer.programs import method_of
from ..limits import FEWEST_PEOPLE
from ..maps import as_weights
from ..maps.captions import head_size_phrase
from ..model import Model
from .contrasts import distinct_contrasts
from .findings import simpler_models
from .formatting import Result, count, people, quoted, series
from .sample import without_folders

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
_MOST_REASONS = 3
_LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy"}


class Methods(NamedTuple):
    text: str
    references: list[str]


def write_methods(
    model: Model, metrics: Result, scans: pd.DataFrame, excluded: Sequence[Exclusion] = ()
) -> Methods:
    """`scans` has each scan's `program` and `freesurfer_version`, where its source gave them."""
    sentences = [
        *_sample(metrics),
        *_left_out(metrics, excluded),
        *_features(model, metrics, _source(metrics, scans)),
        *_missing_blocks(model, scans),
        *_adjustments(model),
        *_model(model),
        *_designs(metrics),
        *_statistics(metrics),
        *_further_analyses(metrics),
        _software(model, metrics),
    ]
    text = " ".join(sentences)
    return Methods(text, [reference for citation, reference in REFERENCES.items() if citation in text])


def _sample(metrics: Result) -> Iterator[str]:
    cohort, classes = metrics["cohort"], metrics["classes"]

    def described(label: str) -> str:
        own = cohort["class_values"].get(label, [label])
        meaning = f"{metrics['settings']['label']} {series(own, 'or')}; "
        if own == [label] or meaning == f"{label}; ":
            meaning = ""
        return f"{quoted(label)} ({meaning}n = {count(cohort['counts'][label])})"

    if metrics["simulated"]:
        yield "All data were simulated."
    yield (
        f"The sample held {people(sum(cohort['counts'][name] for name in classes))} in {len(classes)} "
        f"ordered classes: {series(map(described, classes))}."
    )
    if others := [described(label) for label in cohort["counts"] if label not in classes]:
        yield f"People labelled {series(others, 'or')} were scored but not trained on."
    if repeats := cohort["repeats"]:
        yield (
            f"These counts are of IDs, of which {count(repeats)} may repeat another's person or scan; "
            "such IDs were held out together."
        )


def _left_out(metrics: Result, excluded: Sequence[Exclusion]) -> Iterator[str]:
    if selected := metrics["cohort"]["left_out"]:
        groups = (f"{reason} (n = {count(len(names))})" for reason, names in selected.items())
        total = len({name for names in selected.values() for name in names})
        yield f"The study's definition left out {people(total)}: {'; '.join(groups)}."
    if unlisted := metrics["cohort"]["unlisted"]:
        yield f"We left out {people(len(unlisted))} with a scan but no label."
    if excluded:
        commonest = Counter(without_folders(one.reason) for one in excluded).most_common(_MOST_REASONS)
        reasons = [f"“{reason}” (n = {count(n)})" for reason, n in commonest]
        if rest := len(excluded) - sum(n for _, n in commonest):
            reasons.append(f"other reasons (n = {count(rest)})")
        who = count(len(excluded), "subject or scan", "subjects or scans")
        yield f"We excluded {who} as unusable: {'; '.join(reasons)}."
    elif n := metrics["cohort"]["excluded"]:
        yield f"We excluded {count(n, 'subject or scan', 'subjects or scans')} as unusable."


def _source(metrics: Result, scans: pd.DataFrame) -> str:
    if metrics["simulated"]:
        return "simulated in the format of FreeSurfer (Fischl, 2012)"
    methods, releases = (
        column_or_blank(scans, "program").map(method_of),
        column_or_blank(scans, "freesurfer_version"),
    )
    # A release that is no bare number names its own program, as "FastSurfer 2.3.0" does.
    others = methods.where(~methods.isin(["", "recon-all"]), releases.where(releases.str.match(r"\D"), ""))
    sources = sorted(set(others) - {""})
    if versions := set(releases[others == ""]):
        known = series(sorted(versions - {""}))
        unknown = "version not recorded" + " for some scans" * bool(known) if "" in versions else ""
        sources.insert(0, f"FreeSurfer ({'; '.join(filter(None, [known, unknown, 'Fischl, 2012']))})")
    return f"from {series(sources)}"


def _features(model: Model, metrics: Result, source: str) -> Iterator[str]:
    types = model.feature_types.values()
    measures = [one for one in types if one.atlas]
    families: dict[str, list[Feature]] = {}
    for one in measures:
        families.setdefault(one.atlas, []).append(one)
    parts = []
    for name, family in families.items():
        n, atlas = len({one.region for one in family}), load_atlas(name)
        titles = series(dict.fromkeys(MEASURES[one.measure].title for one in family))
        cortex = f"the {titles} of {count(n, 'region')} of the {atlas.title} atlas ({atlas.citation})"
        parts.append(count(n, "regional volume") if name == ASEG else cortex)
    if parts:
        sides = {
            "kept apart" if one.hemisphere else "averaged" for one in measures if not one.anatomy.midline
        }
        how = f", with left and right {sides.pop()}" if len(sides) == 1 else ""
        yield f"Features, {source}, were {series(parts)}{how}."
    if corrections := head_size_phrase(as_weights(model).head_size):
        yield f"To allow for head size, the model took {corrections}."
    if n := sum(one.of_scan and not one.is_standard for one in types):
        yield f"The features included {count(n, 'table column')} used as supplied."
    if absent := metrics["cohort"]["absent"]:
        names = f" ({series(absent)})" if len(absent) <= 5 else ""
        yield f"The data lacked {len(absent)} of the features that were looked for{names}."
    added: dict[str, list[str]] = {}
    for variable in model.variables:
        if variable.role == "feature":
            added.setdefault(variable.block, []).append(variable.column)
    if added:
        blocks = (
            f"{name} ({series(own) if len(own) <= 8 else count(len(own), 'column')})"
            for name, own in added.items()
        )
        yield f"We added {series(blocks)}."
    if len(model.blocks) > 1:
        yield f"Each block of features ({series(model.blocks)}) had its own prior variance."
    if model.layout.pairs.size:
        yield "The means of left and right, and their differences, had separate prior variances."


def _missing_blocks(model: Model, scans: pd.DataFrame) -> Iterator[str]:
    for block, names in model.blocks.items():
        if names[0] in scans and (n := scans[names[0]].isna().sum()):
            yield f"We kept {people(n)} without {block}, predicting its part from their other features."


def _adjustments(model: Model) -> Iterator[str]:
    if model.site:
        yield (
            f"Differences in MRI features between sites ({len(model.sites)} in the final model) were removed "
            f"with ComBat (Johnson et al., 2007) for every site of {FEWEST_PEOPLE} or more people, estimated "
            f"with {series(['class', *model.covariates])} in the regression and applied without the label of "
            "the person being scored."
        )
    if model.covariates:
        yield (
            f"Linear effects of {series(model.covariates)} were estimated in the training set's "
            f"first class ({model.classes[0]}) and removed from everyone."
        )


def _model(model: Model) -> Iterator[str]:
    yield (
        "Standardised features entered an ordinal Gaussian process with a linear kernel and a probit "
        "likelihood (Chu and Ghahramani, 2005; Doyle et al., 2014), whose prior variance and thresholds "
        "maximised the Laplace approximation to the evidence. The ORCHID score is the posterior mean of the "
        "latent function, whose variance was approximated by a fit to the leave-one-out variances. Class "
        "probabilities were recalibrated to equal priors, and the most probable class was predicted. Each "
        "person's class range spanned that class and every class whose central 90% of cross-validated "
        "training scores (one-sided for the end classes) held their score, or that was too small to rule out."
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
                f"{count(sum(adapted.values()))} randomly chosen people of class "
                f"{settings['reference'] or metrics['classes'][0]}, left out of the metrics."
            )
        if unadapted := result["sites"]["unadapted"]:
            yield (
                f"In {where}, {people(sum(unadapted.values()))} at {count(len(unadapted), 'held-out site')} "
                "with too few people to adapt on were scored without harmonisation."
            )


def _either(classes: Sequence[str]) -> str:
    return series(map(quoted, classes), "or")


def _statistics(metrics: Result) -> Iterator[str]:
    positive = _either(metrics["contrasts"]["all"]["positive"])
    sides = ((one["negative"], one["positive"]) for one in distinct_contrasts(metrics).values())
    titles = "; ".join(f"{_either(low)} against {_either(high)}" for low, high in sides)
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
        names = series(one["title"] for one in simpler_models(metrics))
        paper = ", and the same model with division by intracranial volume," * ("icv" in metrics["baselines"])
        yield f"Baselines ({names}){paper} were compared by paired differences on the same splits."
        if len(simpler_models(metrics)) > 1:
            yield "A difference from only some baselines had to survive Bonferroni's correction."


def _further_analyses(metrics: Result) -> Iterator[str]:
    def first(key: str) -> Any:
        return next((one[key] for one in (metrics, *metrics["designs"].values()) if one[key]), None)

    if reduced := first("added_value"):
        names = "; ".join(one["title"] for one in reduced.values())
        yield f"For added value, models of fewer blocks ({names}) were refitted on the same splits."
    if subgroups := first("subgroups"):
        yield (
            f"The same held-out predictions were measured in subgroups ({series(subgroups)}), with no "
            "correction for their number."
        )
    followed = (one["conversion"] for one in (metrics, *metrics["designs"].values()))
    if conversion := next((one for one in followed if one and not one["withheld"]), None):
        months = series(f"{one['months']:g}" for one in conversion["horizons"])
        yield f"Conversion was studied at {months} months. {conversion['method']}"
    if repeated := first("trajectories"):
        yield repeated["method"]
    yield "Weights were converted to activation patterns for interpretation (Haufe et al., 2014)."
    if metrics["regions"]:
        yield metrics["regions"]["method"]


def _software(model: Model, metrics: Result) -> str:
    fitted = model.provenance["versions"]
    libraries = [f"{title} {fitted[name]}" for name, title in _LIBRARIES.items() if name in fitted]
    others = ["scikit-learn"] * ("multinomial" in metrics["baselines"]) + ["Nilearn", "Matplotlib"]
    libraries += [f"{name} {version(name)}" for name in others]
    return (
        f"Analyses used nipype-orgp {fitted['nipype-orgp']}, a plugin for Nipype (Gorgolewski et al., 2011), "
        f"with {series(libraries)}."
    )
