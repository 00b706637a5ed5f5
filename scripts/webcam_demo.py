#!/usr/bin/env python3
"""Show the webcam with its faces boxed. Keys: q quits, s saves a picture, b turns blurring on and off.

usage: webcam_demo.py [CAMERA_OR_VIDEO] [--fast] [other options of detect-faces]

Without a checkout, the same is: detect-faces --camera 0
"""

import sys

from facedetect.cli.detect_faces import main

if __name__ == "__main__":
    arguments = sys.argv[1:]
    if not arguments or arguments[0].startswith("-"):
        arguments.insert(0, "0")
    sys.exit(main(["--camera", *arguments]))
