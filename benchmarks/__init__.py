"""Speed and memory, as ratios to baselines in the same run. Each module of `measures` gives its method."""
