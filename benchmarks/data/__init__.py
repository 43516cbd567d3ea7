"""The data sets, and the simulators of noise."""
