"""Reading and writing photos, masks and datasets."""
