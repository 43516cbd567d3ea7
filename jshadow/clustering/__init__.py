"""Clusters of similar photos (section 4)."""
