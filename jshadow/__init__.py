"""Shadow detection and noisy shadow label recovery in JAX."""
