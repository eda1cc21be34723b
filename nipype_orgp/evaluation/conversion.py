"""Time to conversion: what the held-out scores and risks foretell of the people at risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..cohort import FollowUp
from ..model.risk import MIN_EVENTS, fit_risk, outcomes, too_few
from ..model.survival import LifeTable
from . import kaplan_meier
from .describe import Json
from .heldout import RISKS, FoldResult, Scores
from .intervals import estimate, insert
from .metrics import Array, Metrics, mean
from .score_intervals import Interval, auc_interval
from .survival_metrics import censoring_weights, concordance, horizon_auc, log_hazard_ratio

#: With fewer conversions than this, or fewer people known not to have converted, nothing is estimated.
FEWEST_EVENTS = 5
METHOD = (
    "Each person at risk was scored by a model that was not trained on them. The score was related to the "
    "time to conversion by Harrell's concordance, a Cox model with Efron's handling of ties, and the "
    "cumulative/dynamic AUC with inverse probability of censoring weights. Risks came from a Cox model of "
    "the out-of-fold scores within each training set, and were compared with the Kaplan-Meier estimate in "
    "held-out people. Death counts as censoring, so a risk is that of converting if the person survives, and "
    "overstates the share who will."
)


@dataclass(frozen=True)
class Outcomes:
    """What scores are compared with: everyone's follow-up, and the horizons that it can speak of."""

    times: FollowUp
    horizons: Sequence[float]
    #: The positions in `horizons` that get an AUC, and those whose risks are checked.
    ranked: Sequence[int]
    calibrated: Sequence[int] = ()
    #: The models of fewer blocks.
    others: Sequence[str] = ()

    def evaluate(self, scores: Scores, W: Array) -> Metrics:
        times = self.times.take(scores.people)
        table = LifeTable.of(times.months, times.converted, W)
        found: Metrics = {
            ("c_index",): concordance(scores.orchid, times, W),
            ("log_hazard_ratio",): log_hazard_ratio(scores.orchid, times, W),
        }
        for k in self.ranked:
            months, path = self.horizons[k], ("horizons", str(k))
            weights = censoring_weights(times, table, months, W)
            found[*path, "auc"] = horizon_auc(scores.orchid, times, months, weights)
            if k in self.calibrated:
                risk, observed = scores.probabilities[RISKS][:, k], 1 - table.survival(np.array([months]))[0]
                found[*path, "calibration", "bias"] = mean(risk, W) - observed
                found[*path, "calibration", "brier"] = mean((risk - outcomes(times, months)[0]) ** 2, weights)
        for name in self.others:
            found["added_value", name, "c_index"] = own = concordance(
                _expected_stage(scores.probabilities[name]), times, W
            )
            found["added_value", name, "difference", "c_index"] = found["c_index",] - own
        return found

    def minimum_intervals(self, scores: Scores) -> dict[tuple[str, ...], Interval]:
        values = self.evaluate(scores, np.ones((len(scores.people), 1)))
        people = self.times.take(np.unique(scores.people))
        return {
            path: auc_interval(values[path][0], *(one.sum() for one in outcomes(people, self.horizons[k])))
            for k in self.ranked
            for path in [("horizons", str(k), "auc")]
        }


def scores_at_risk(
    folds: Sequence[FoldResult], reruns: Sequence[Sequence[Scores]], times: FollowUp
) -> tuple[Scores, list[Scores], dict[float, str]]:
    """Return the held-out scores and risks of those at risk, their refits, and why any risk is withheld."""
    kept = np.where(times.at_risk, 0, -1)
    parts: list[Scores] = []
    withheld: dict[float, str] = {}
    for fold in folds:
        assert fold.risk is not None
        risks = {RISKS: fold.risk.predict(fold.scores.orchid)}
        parts.append(fold.scores._replace(probabilities=fold.scores.probabilities | risks))
        withheld |= fold.risk.withheld
    return Scores.join(parts, kept), [Scores.join(some, kept) for some in reruns], withheld


def conversion_metrics(
    follow_up: FollowUp,
    horizons: Sequence[float],
    scores: Scores,
    refits: Sequence[Scores],
    *,
    groups: Array | None = None,
    titles: Mapping[str, str] | None = None,
    withheld: Mapping[float, str] | None = None,
    rng: np.random.Generator,
) -> tuple[Json, Sequence[float]]:
    """Return the `conversion` section, and the concordance of each of the `refits`.

    The scores are of the people at risk. `titles` names the models of fewer blocks, and `withheld` has the
    horizons at which some fold gave no risk.
    """
    people, row = np.unique(scores.people, return_inverse=True)
    times, titles, withheld = follow_up.take(people), titles or {}, withheld or {}
    result: Json = {
        "n": len(people),
        "events": times.converted.sum(),
        "median_followed": np.median(times.months) if len(people) else None,
        "unknown": follow_up.unknown,
        "withheld": None,
        "method": METHOD,
    }
    if result["events"] < FEWEST_EVENTS:
        why = f"Fewer than {FEWEST_EVENTS} of the {len(people):,} held-out people at risk converted."
        return result | {"withheld": why, "c_index": None, "c_index_ci": None}, []

    def per_person(values: Array) -> Array:
        return np.bincount(row, values) / np.bincount(row)

    sections = {str(k): _horizon(times, months, withheld) for k, months in enumerate(horizons)}
    ranked = [int(k) for k, one in sections.items() if not one["withheld"]]
    calibrated = [k for k in ranked if not sections[str(k)]["risk_withheld"]]
    for k in calibrated:
        risks = per_person(scores.probabilities[RISKS][:, k])
        sections[str(k)]["calibration"] = _calibration(risks, times, horizons[k])
    result |= {
        "score_sd": scores.orchid.std(),
        "horizons": sections,
        "kaplan_meier": kaplan_meier.curves(per_person(scores.orchid), times),
        "added_value": {name: {"title": title} for name, title in titles.items()},
    }
    truth = Outcomes(follow_up, horizons, ranked, calibrated, list(titles))
    refits = [_with_risks(one, follow_up, horizons) for one in refits]
    found = estimate(
        truth.evaluate, scores, refits, groups, result["events"], truth.minimum_intervals(scores), rng
    )
    insert(result, found)
    ends = result.pop("log_hazard_ratio_ci")
    result |= {
        "hazard_ratio": np.exp(result.pop("log_hazard_ratio")),
        "hazard_ratio_ci": ends and np.exp(ends),
        "horizons": list(sections.values()),
    }
    return result, [
        concordance(one.orchid, follow_up.take(one.people), np.ones((len(one.people), 1)))[0]
        for one in refits
    ]


def _expected_stage(P: Array) -> Array:
    return P @ np.arange(P.shape[1])


def _horizon(times: FollowUp, months: float, withheld: Mapping[float, str]) -> Json:
    cases, others = outcomes(times, months)
    why, in_training = too_few(times, months, FEWEST_EVENTS), withheld.get(months)
    if in_training:
        in_training = too_few(times, months, MIN_EVENTS) or f"In a training set: {in_training}"
    return {
        "months": months,
        "events": cases.sum(),
        "followed": others.sum(),
        **kaplan_meier.observed_risk(times, months),
        "auc": None,
        "auc_ci": None,
        "withheld": why or None,
        "calibration": None,
        "risk_withheld": in_training or why or None,
    }


def _calibration(risks: Array, times: FollowUp, months: float) -> Json:
    observed = kaplan_meier.observed_risk(times, months)["observed"]
    bins = [
        {
            "n": rows.sum(),
            "predicted": risks[rows].mean(),
            **kaplan_meier.observed_risk(times.take(rows), months),
        }
        for rows in kaplan_meier.thirds(risks).values()
    ]
    return {"predicted": risks.mean(), "brier_null": observed * (1 - observed), "bins": bins}


def _with_risks(refit: Scores, follow_up: FollowUp, horizons: Sequence[float]) -> Scores:
    """A refit has no inner folds. Its held-out scores give its risks, of which only the spread is used."""
    risks = fit_risk(refit.orchid, follow_up.take(refit.people), horizons).predict(refit.orchid)
    return refit._replace(probabilities=refit.probabilities | {RISKS: risks})
