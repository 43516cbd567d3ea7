"""The benchmark that users run on their own device. It needs no data and no download."""
