"""Draw your own values on the brain.

`plot_weights` draws any number per region, not only a model's weights. Here it is Cohen's d between simulated
patients and controls.
"""

# %%
import numpy as np

from nipype_orgp import plot_weights
from nipype_orgp.demo import simulate_people

features, sheet = simulate_people(400)
patients, controls = (features[sheet["group"] == name] for name in ("AD", "CTL"))
d = (patients.mean() - controls.mean()) / np.sqrt((patients.var() + controls.var()) / 2)

figure = plot_weights(d, title="AD against controls (simulated)", label="Cohen's d", cmap="PuOr_r")
figure.savefig("effect_sizes.png", dpi=130)
