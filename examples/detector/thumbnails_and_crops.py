"""Search a photo once, then cut thumbnails that keep its faces whole, and three kinds of crop of each face.

python examples/detector/thumbnails_and_crops.py [PHOTO]
"""

import sys
from pathlib import Path

import facedetect

photo = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[2] / "data/astronaut.jpg"

faces = facedetect.detect(photo)
pictures = {
    "banner": [facedetect.make_thumbnail(photo, (480, 160), faces)],
    "story": [facedetect.make_thumbnail(photo, (180, 320), faces)],
    "avatar": facedetect.crop_faces(photo, faces, size=256),
    "upright": facedetect.crop_faces(photo, faces, size=256, align=True),
    "arcface": facedetect.crop_faces(photo, faces, align="arcface"),  # what face recognisers expect
}
for kind, images in pictures.items():
    for number, image in enumerate(images, 1):
        image.convert("RGB").save(f"{kind}{number}.jpg")
        print(f"wrote {kind}{number}.jpg, {image.width} x {image.height}")
