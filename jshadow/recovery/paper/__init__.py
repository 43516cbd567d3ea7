"""The method of Vicente et al. (2016), sections 3, 4 and 7.3. `method.py` puts its stages in order."""
