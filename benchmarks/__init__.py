"""Side-by-side measurements. Run each from the root as `python -m benchmarks.NAME`."""
