"""The formats of masks and boxes, one to a file. `registry` lists their readers, and `exports` their writers."""
