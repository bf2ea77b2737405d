"""A stock Hydra application that plays one tiny cell, for `--multirun`."""

import json
from pathlib import Path

import hydra
import numpy as np


@hydra.main(version_base="1.3")
def main(config):
    generator, mu = np.random.default_rng(), np.array([[config.mu1], [config.mu2]])
    p, stag_total, hare_total = np.full((2, 10), 0.5), 0.0, 0.0
    for number in range(1, 21):
        hunts = generator.random(p.shape) < p * (1 - 2 * mu) + mu
        stag_total, hare_total = stag_total + 4.0 * hunts.all(axis=0), hare_total + ~hunts
        p += np.where(hunts, stag_total, hare_total) / (4 * number) * (hunts - p)
    folder = hydra.core.hydra_config.HydraConfig.get().runtime.output_dir
    Path(folder, "result.json").write_text(json.dumps(p.mean()))


if __name__ == "__main__":
    main()
