"""What the metrics amount to: the headline, and the comparison with simpler models."""

from statistics import NormalDist
from typing import NamedTuple

from .contrasts import contrast_title, span
from .formatting import MEASURES, Result, count, p_value, series, with_interval


def headline(metrics: Result) -> str:
    """The main design's result in a sentence, and a second one if it cannot be told from chance."""
    contrast = metrics["contrasts"]["all"]
    who = f"{count(metrics['n'])} {'simulated ' * metrics['simulated']}people"
    where = "an independent test on" if metrics["design"] == "independent" else "cross-validation of"
    sides = f"{span(metrics, contrast['negative'])} from {span(metrics, contrast['positive'])}"
    if contrast["auc"] is None:
        return f"In {where} {who}, one side had nobody, so telling {sides} could not be measured."
    two_way = "two-way " * (len(metrics["classes"]) > 2)
    text = (
        f"In {where} {who}, the model told {sides} with a {two_way}balanced accuracy of "
        f"{with_interval(contrast, 'balanced_accuracy')} and an AUC of {with_interval(contrast, 'auc')}."
    )
    if contrast["auc_ci"] and contrast["auc_ci"][0] <= 0.5:
        text += " That is not clearly better than chance."
    elif (test := metrics["permutation"]) and test["p"] > 0.05:
        text += f" Accuracy over all classes was not clearly better than chance ({p_value(test['p'])})."
    return text


class Comparison(NamedTuple):
    """The ordinal model against one baseline on one measure."""

    key: str
    scope: str
    ours: Result
    theirs: Result
    difference: Result

    @property
    def title(self) -> str:
        two_way = "two-way " * (self.key == "balanced_accuracy" and self.scope != "all classes")
        return f"{two_way}{MEASURES[self.key]}, {self.scope}"

    @property
    def outcome(self) -> str:
        """'better' or 'worse' for the ordinal model if the paired interval excludes zero, or 'unclear'."""
        return self.outcome_among(1)

    def outcome_among(self, tests: int) -> str:
        """The same, with the interval widened about its middle for this many tests (Bonferroni)."""
        low, high = self.difference[f"{self.key}_ci"] or (0, 0)
        z = NormalDist().inv_cdf
        if abs(low + high) <= (high - low) * (z(0.025 / tests) / z(0.025)):
            return "unclear"
        return "better" if (low > 0) != (self.key in ("mae", "balanced_log_loss")) else "worse"


def comparisons(result: Result, baseline: Result) -> list[Comparison]:
    """The measures on which a baseline is compared. The first is fixed in advance to decide the verdict.

    It is balanced accuracy over all classes, or, for a baseline that knows only the extreme classes, over
    the two classes at the split, as in the paper.
    """
    found = []
    if baseline["ordinal"]:
        parts = (result["ordinal"], baseline["ordinal"], baseline["difference"]["ordinal"])
        found += [
            Comparison(key, "all classes", *parts)
            for key in ("balanced_accuracy", "mae", "balanced_log_loss")
        ]
    # With two classes there is one contrast, and its balanced accuracy is the one above.
    names, keys = ("boundary", "all"), ("balanced_accuracy", "auc")
    many = len(result["counts"]) > 2
    for name in names if many else ["all"]:
        ours = result["contrasts"][name]
        parts = (ours, baseline["contrasts"][name], baseline["difference"]["contrasts"][name])
        found += [
            Comparison(key, contrast_title(result, ours), *parts) for key in (keys if many else ["auc"])
        ]
    return found


def simpler_models(result: Result) -> list[Result]:
    """The baselines but "icv", which is the same model with the paper's correction for head size."""
    return [baseline for name, baseline in result["baselines"].items() if name != "icv"]


def head_size_finding(result: Result) -> str:
    """Say how the two corrections for head size compare, if both were run."""
    if "icv" not in result["baselines"]:
        return ""
    first = comparisons(result, result["baselines"]["icv"])[0]
    outcome = {
        "better": "did better than",
        "worse": "did worse than",
        "unclear": "did not clearly differ from",
    }
    return (
        f"Shares of the measured brain {outcome[first.outcome]} the paper's division by intracranial volume: "
        f"{with_interval(first.difference, first.key, True)} in {first.title}."
    )


class Verdict(NamedTuple):
    answer: str
    reason: str
    details: list[str]


def verdict(result: Result) -> Verdict:
    """Say whether the ordinal model did better than the simpler ones, by each baseline's deciding measure.

    That it beat all of them needs every test to pass, and so no correction (an intersection-union test). That
    it beat some, or lost to one, is the best of several chances, and must survive Bonferroni's.
    """
    simpler = simpler_models(result)
    deciding = [comparisons(result, baseline)[0] for baseline in simpler]
    if not any(one.difference[f"{one.key}_ci"] for one in deciding):
        return Verdict("Not measured", "Too few people were tested, so the comparison has no interval.", [])
    by_outcome: dict[str, list[str]] = {"better": [], "worse": [], "unclear": []}
    details = []
    tests = 1 if all(one.outcome == "better" for one in deciding) else len(deciding)
    for baseline in simpler:
        first, *others = comparisons(result, baseline)
        name = f"the {baseline['title']}"
        by_outcome[outcome := first.outcome_among(tests)].append(name)
        text = f"Against {name}: {with_interval(first.difference, first.key, True)} in {first.title}."
        if outcome != first.outcome:
            text += f" Alone that would count as {first.outcome}, but not as one of {tests} comparisons."
        outcomes = [one.outcome for one in others]
        if clear := [f"{word} on {n}" for word in ("better", "worse") if (n := outcomes.count(word))]:
            text += f" Of {len(others)} other measures, uncorrected, {series(clear)}."
        details.append(text)
    better, worse, unclear = by_outcome.values()
    phrases = {
        "did worse than": series(worse),
        "beat": series(better),
        "did not clearly differ from": series(unclear, "or"),
    }
    reason = (
        "On the deciding measures"
        + f", allowing for {tests} comparisons" * (tests > 1)
        + ", it "
        + "; it ".join(f"{verb} {names}" for verb, names in phrases.items() if names)
        + "."
    )
    answer = "No" if worse else "Not clearly" if not better else "In part" if unclear else "Yes"
    return Verdict(answer, reason, details)
