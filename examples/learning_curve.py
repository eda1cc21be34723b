"""Draw a learning curve with scikit-learn.

`OrdinalGP` works wherever a scikit-learn classifier does. This compares it with linear discriminant
analysis, which ignores the order of the classes, as the training set grows. The people are simulated along
one continuum, which favours the ordinal model. This is no benchmark.
"""

# %%
from matplotlib.figure import Figure
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LearningCurveDisplay

from nipype_orgp import OrdinalGP
from nipype_orgp.demo import simulate_people

features, sheet = simulate_people(1000)
models = {
    "Ordinal GP": OrdinalGP(order=["CTL", "MCI-s", "MCI-c", "AD"]),
    "Discriminant analysis": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=[0.25] * 4),
}

figure = Figure((5.5, 3.2), layout="constrained")
axes = figure.subplots()
for name, model in models.items():
    curve = LearningCurveDisplay.from_estimator(
        model,
        features,
        sheet["group"],
        train_sizes=[100, 200, 400, 800],
        scoring="balanced_accuracy",
        score_type="test",
        error_score="raise",
        ax=axes,
    )
    curve.lines_[0].set_label(name)
axes.legend()
axes.set(xlabel="Simulated people in the training set", ylabel="Balanced accuracy, 4 classes")
figure.savefig("learning_curve.png", dpi=130)
