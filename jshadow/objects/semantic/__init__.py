"""An object detector in closed form: ridge regressions on the tokens of a pretrained backbone."""
