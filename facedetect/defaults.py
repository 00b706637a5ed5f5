"""Default settings. They stand apart so that `detect-faces --help` can print them without loading the detector."""

THRESHOLD = 0.5
HIDING_THRESHOLD = 0.01  # a patch of wall blurred by mistake costs less than a face left visible
HIDING_MARGIN = 0.4
CROP_MARGIN = 0.3
HIDING_STYLES = ("blur", "pixelate", "fill")
