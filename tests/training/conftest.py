import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter


def scene(rng, n_objects):
    """Clutter of discs, boxes and lines, with some ringed crosses on top; and the boxes of those."""
    image = Image.new("L", (150, 110), int(rng.integers(60, 200)))
    draw, boxes = ImageDraw.Draw(image), []
    for _ in range(25):
        x, y, width, height, shade = rng.integers([-10, -10, 5, 5, 0], [150, 110, 50, 50, 256]).tolist()
        [draw.ellipse, draw.rectangle, draw.line][rng.integers(3)]([x, y, x + width, y + height], fill=shade, width=3)
    for index in range(n_objects):
        size = int(rng.integers(26, 56))
        x, y = 75 * index + int(rng.integers(4, 71 - size)), int(rng.integers(4, 106 - size))
        dark, light = int(rng.integers(0, 90)), int(rng.integers(150, 256))
        draw.ellipse([x, y, x + size - 1, y + size - 1], fill=light, outline=dark, width=size // 8)
        draw.line([x + size // 2, y, x + size // 2, y + size], fill=dark, width=size // 8)
        draw.line([x, y + size // 2, x + size, y + size // 2], fill=dark, width=size // 8)
        boxes.append((x, y, size, size))
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.7))) + rng.normal(0, 4, (110, 150))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), boxes


def write_scenes(folder, seed, count):
    rng, rows = np.random.default_rng(seed), ["image,x,y,width,height"]
    for index in range(count):
        image, boxes = scene(rng, index % 3)
        image.save(folder / f"{index}.png")
        rows += [f"{index}.png,{','.join(map(str, box))}" for box in boxes] or [f"{index}.png,,,,"]
    (folder / "boxes.csv").write_text("\n".join(rows))
    return folder / "boxes.csv"


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """The table of some annotated photos to train on."""
    return write_scenes(tmp_path_factory.mktemp("scenes"), seed=1, count=150)


@pytest.fixture(scope="session")
def unseen_scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("unseen"), seed=2, count=60)


@pytest.fixture(scope="session")
def patch_folders(tmp_path_factory):
    """Folders of tightly cropped objects and of clutter, all 19 pixels square."""
    root, rng = tmp_path_factory.mktemp("patches"), np.random.default_rng(3)
    for name in "objects", "clutter":
        (root / name).mkdir()
    for index in range(150):
        image, [(x, y, size, _)] = scene(rng, 1)
        image.resize((19, 19), box=(x, y, x + size, y + size)).save(root / "objects" / f"{index}.pgm")
        image.resize((19, 19), box=(150 - size, y, 150, y + size)).save(root / "clutter" / f"{index}.pgm")
    return root / "objects", root / "clutter"


@pytest.fixture(scope="session")
def trained(scenes, tmp_path_factory):
    """A small model, made by the command."""
    from facedetect.cli.train_cascade import main

    path = tmp_path_factory.mktemp("model") / "crosses.npz"
    assert (
        main(["--annotations", str(scenes), "--stumps", "48", "--samples", "2000", "--no-network", "-o", str(path)])
        == 0
    )
    return path
