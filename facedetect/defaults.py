"""Default settings. They stand apart so that `detect-faces --help` can print them without loading the detector."""

THRESHOLD = 0.5
CROP_MARGIN = 0.3

HIDING_STYLES = ("blur", "pixelate", "fill")
HIDING_SHAPES = ("oval", "box")
# `scripts/benchmark.py hiding --only tune` shows what other values of these would miss and cover.
HIDING_THRESHOLD = 0.025  # a patch of wall blurred by mistake costs less than a face left visible
HIDING_MARGIN = 0.2
HIDING_MIN_SIZE = 14  # pixels
HIDING_GREY_SIZE = 44  # pixels from which a picture is searched again, thoroughly and in grey
HIDING_GREY_THRESHOLD = 0.06  # the least score in that search, whose false alarms are large
HIDING_VIDEO_THRESHOLD = 0.08  # the least that starts a track, unless the threshold is lowered
HIDING_TURNED_SIZE = 32  # pixels from which every quarter turn of a picture is searched
HIDING_TURNED_THRESHOLD = 0.3  # the least score in a turn that the picture is unlikely to have
