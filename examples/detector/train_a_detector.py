"""Train a detector of road signs on made-up photos, and measure it on others.

It writes the folders signs-train and signs-test, the model signs.npz, and its report signs.npz.html.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import facedetect
from facedetect.training.evaluation import evaluate_models

random = np.random.default_rng(0)


def make_photos(folder, count):
    """Photos of clutter with one no-entry sign each, and a boxes.csv that says where it is."""
    Path(folder).mkdir(exist_ok=True)
    rows = ["image,x,y,width,height"]
    for number in range(count):
        photo = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8)).resize((160, 120))
        side = int(random.integers(28, 56))
        x, y = int(random.integers(160 - side)), int(random.integers(120 - side))
        pen = ImageDraw.Draw(photo)
        pen.ellipse((x, y, x + side, y + side), "red")
        pen.rectangle((x + 0.15 * side, y + 0.4 * side, x + 0.85 * side, y + 0.6 * side), "white")
        photo.save(f"{folder}/{number}.png")
        rows.append(f"{number}.png,{x},{y},{side},{side}")
    Path(folder, "boxes.csv").write_text("\n".join(rows))


make_photos("signs-train", 40)
make_photos("signs-test", 20)

# These settings keep the run to seconds. On real photos leave them out, and they are chosen from the data.
trained = facedetect.train_cascade("signs-train", "signs.npz", stumps=16, samples=500, networks=(), log=print)

result = evaluate_models("signs-test", trained.model)["signs"]
recall, false_alarms = result.at_threshold(0.5)
print(f"recall {recall:.2f}, with {false_alarms:.2f} false alarms a photo")
print("in the first test photo:", [sign.box for sign in facedetect.detect("signs-test/0.png", model=trained.model)])
