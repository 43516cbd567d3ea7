"""Other people's ways of doing the same work. The tests use them as oracles too."""
