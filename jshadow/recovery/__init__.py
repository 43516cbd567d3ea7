"""Photos and noisy masks in, recovered masks and a report out."""
