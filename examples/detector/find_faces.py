"""Print the faces in a photo, and save a copy that shows them as boxed.jpg.

python examples/detector/find_faces.py [PHOTO]
"""

import sys
from pathlib import Path

import facedetect

photo = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[2] / "data/astronaut.jpg"

faces = facedetect.detect(photo)
print("faces:", len(faces))
for face in faces:
    (left_x, left_y), (right_x, right_y) = face.landmarks[:2]
    print(f"box {face.box}, score {face.score:.2f}, eyes at {left_x:.0f},{left_y:.0f} and {right_x:.0f},{right_y:.0f}")
facedetect.draw_faces(photo, faces).convert("RGB").save("boxed.jpg")
