"""Photos with their labels: finding, pairing and checking them."""
