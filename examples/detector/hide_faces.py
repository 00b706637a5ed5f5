"""Hide the faces in a photo in each of the three styles, as hidden-blur.jpg and so on. Check the copies by eye.

python examples/detector/hide_faces.py [PHOTO]
"""

import sys
from pathlib import Path

import facedetect

photo = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[2] / "data/grace_hopper.jpg"

# This search keeps small, turned and doubtful faces too: a miss costs more than a blurred patch of wall.
faces = facedetect.detect(photo, for_hiding=True)
print("places to hide:", len(faces))
for style in "blur", "pixelate", "fill":
    facedetect.hide_faces(photo, faces, style=style).convert("RGB").save(f"hidden-{style}.jpg")
    print(f"wrote hidden-{style}.jpg")
