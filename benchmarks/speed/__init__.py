"""Times and memory, beside peers where there are any."""
