"""Side-by-side measurements. Run each from the root, as `python -m benchmarks.speed.commands` for example."""
