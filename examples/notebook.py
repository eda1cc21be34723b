"""A study in a notebook.

Train a model, evaluate it and score new people, all in memory. The people are simulated.

Each `# %%` starts a cell. VS Code and Spyder run the file as a notebook, as does Jupyter with Jupytext. It
also runs as a plain script.
"""

# %% [markdown]
# ## The data
#
# `features` has a row of 57 measurements for each person, and `sheet` has their group, age, sex and site.
# For your own study, use `read_features("subjects")` and `pandas.read_csv`.

# %%
from nipype_orgp import evaluate_model, fit_model, plot_weights
from nipype_orgp.demo import simulate_people

features, sheet = simulate_people(300)
print(sheet["group"].value_counts())

# %% [markdown]
# ## How well does it work?
#
# Each person is scored by a model that was trained without them. The effects of age and sex are estimated
# inside each training set. In a notebook, `results` on a line of its own shows the tables and figures.

# %%
results = evaluate_model(features, sheet, covariates=["age", "sex"], folds=5)
print(results)
results.figures["scores"].savefig("notebook_scores.png", dpi=130)

# %% [markdown]
# The score rises from group to group, but neighbouring groups overlap widely.
#
# ## What did it learn?
#
# Train on everyone, and draw the activation pattern. Blue regions are thinner or smaller at later stages.

# %%
model = fit_model(features, sheet, covariates=["age", "sex"])
plot_weights(model, kind="pattern").savefig("notebook_pattern.png", dpi=130)

# %% [markdown]
# ## Score new people
#
# The saved model works with `load_model` and with `orgp predict`.

# %%
new_features, new_sheet = simulate_people(5, seed=1)
predictions = model.predict(new_features, new_sheet)
print(predictions[["participant_id", "predicted", "orchid", "class_low", "class_high"]])
model.save("model.json")
