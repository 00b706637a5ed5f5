#!/usr/bin/env python3
"""Train a detector: the train-cascade command, as a script."""

import sys

from facedetect.cli.train_cascade import main

if __name__ == "__main__":
    sys.exit(main())
