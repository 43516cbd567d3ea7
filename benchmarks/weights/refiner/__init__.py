"""Fits the refiner of the semantic recovery: `python -m benchmarks.weights.refiner SCRATCH`."""
