"""Speed, as ratios to peers that are measured side by side. `make bench` runs them."""
