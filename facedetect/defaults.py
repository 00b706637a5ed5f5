"""Default settings. They stand apart so that `detect-faces --help` can print them without loading the detector."""

THRESHOLD = 0.5
CROP_MARGIN = 0.3

HIDING_STYLES = ("blur", "pixelate", "fill")
HIDING_SHAPES = ("oval", "box")
HIDING_MARGIN = 0.2
# `scripts/benchmark.py hiding --only tune` tries other values of these four, and `--only clips` of the last one.
HIDING_THRESHOLD = 0.04  # a patch of wall blurred by mistake costs less than a face left visible
HIDING_MIN_SIZE = 14  # pixels
HIDING_LARGE_SIZE = 32  # pixels from which a fast scan looks for faces in every quarter turn of a picture
HIDING_TURN_SCORE = 0.5  # a turn in which a face scores this much is searched like the upright picture
HIDING_VIDEO_THRESHOLD = 0.2  # starts a track: a face has many frames in which to be found, so more is asked of one
