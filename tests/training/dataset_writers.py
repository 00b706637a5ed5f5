"""One small dataset, written in every format as that format's tools lay it out."""

import json
import math

import numpy as np
from PIL import Image

from facedetect.training.data.dataset import load_sources
from facedetect.training.data.listing import list_sources

SIZES = {"a.jpg": (160, 128), "café b 2.jpg": (128, 256), "empty.jpg": (64, 64)}
BOXES = {"a.jpg": [(10, 20, 30, 40), (140, 100, 30, 36)], "café b 2.jpg": [(0, 64, 48, 64)], "empty.jpg": []}
IGNORED = {"a.jpg": [(60, 8, 20, 24)], "café b 2.jpg": [], "empty.jpg": []}  # in the formats that can say so
CATS = {"a.jpg": [(80, 64, 40, 32)], "café b 2.jpg": [], "empty.jpg": []}  # in the formats that have classes


def objects(name):
    """Box, class and whether it is ignored."""
    kinds = (BOXES, "face", 0), (IGNORED, "face", 1), (CATS, "cat", 0)
    return [(box, label, ignore) for boxes, label, ignore in kinds for box in boxes[name]]


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def images(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, size in SIZES.items():
        Image.new("L", size, 100).save(folder / name)


def words(*values):
    return " ".join(map(str, values))


def csv(root):
    images(root / "pics")
    rows = [
        ",".join(map(str, (f"pics/{name}", *box, label, ignore)))
        for name in SIZES
        for box, label, ignore in objects(name) or [(("",) * 4, "", "")]
    ]
    return write(root / "boxes.csv", ["image,x,y,width,height,class,ignore", *rows])


def corner_csv(root):
    images(root / "images")
    rows = [
        ",".join(map(str, (name, *SIZES[name], label, x, y, x + width, y + height, ignore)))
        for name in SIZES
        for (x, y, width, height), label, ignore in objects(name)
    ]
    header = "filename,width,height,class,xmin,ymin,xmax,ymax,difficult"
    return write(root / "_annotations.csv", [header, *rows, "empty.jpg,64,64"])


def wider(root, part="train"):
    images(root / f"WIDER_{part}/images/0--Parade")
    lines = []
    for name in SIZES:
        rows = [words(*box, 1, 0, 1, ignore, 2, 0, "") for box, label, ignore in objects(name) if label == "face"]
        lines += [f"0--Parade/{name}", len(rows), *(rows or ["0 " * 10])]
    write(root / "wider_face_split/readme.txt", ["The format of txt ground truth."])
    write(root / "wider_face_split/wider_face_test_filelist.txt", ["0--Parade/never_downloaded.jpg"])
    return write(root / f"wider_face_split/wider_face_{part}_bbx_gt.txt", lines)


def fddb(root):
    images(root / "originalPics/2002/big")
    lines = []
    for name, boxes in BOXES.items():
        rows = [words(h / 2, w / 2, math.pi / 2, x + w / 2, y + h / 2, "", 1) for x, y, w, h in boxes]
        lines += [f"2002/big/{name[:-4]}", len(rows), *rows]
    write(root / "FDDB-folds/FDDB-fold-01.txt", [f"2002/big/{name[:-4]}" for name in SIZES])
    return write(root / "FDDB-folds/FDDB-fold-01-ellipseList.txt", lines)


def voc_file(path, name, size, found):
    def corners(x, y, width, height):
        return f"<xmin>{x + 1}</xmin><ymin>{y + 1}</ymin><xmax>{x + width}</xmax><ymax>{y + height}</ymax>"

    part = f"<part><name>nose</name><bndbox>{corners(1, 1, 2, 2)}</bndbox></part>"
    lines = [
        f"<object>{part}<name>{label}</name><difficult>{ignore}</difficult><bndbox>{corners(*box)}</bndbox></object>"
        for box, label, ignore in found
    ]
    head = f"<filename>{name}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return write(path, ['<?xml version="1.0"?>', "<annotation>", head, *lines, "</annotation>"])


def voc(root):
    images(root / "VOC2012/JPEGImages")
    for name, size in SIZES.items():
        voc_file(root / f"VOC2012/Annotations/{name[:-4]}.xml", name, size, objects(name))
    return write(root / "VOC2012/ImageSets/Main/trainval.txt", [name[:-4] for name in SIZES])


def labelimg(root):
    images(root)
    for name, size in SIZES.items():
        voc_file(root / f"{name[:-4]}.xml", "renamed since.jpg", size, objects(name))
    return root


def coco(root, part="train2017"):
    images(root / part)
    document = {
        "images": [
            {"id": index, "file_name": name, "width": width, "height": height}
            for index, (name, (width, height)) in enumerate(SIZES.items())
        ],
        "annotations": [
            {"image_id": index, "category_id": len(label), "bbox": box, "iscrowd": ignore, "segmentation": [[1, 2]]}
            for index, name in enumerate(SIZES)
            for box, label, ignore in objects(name)
        ],
        "categories": [{"id": 0, "name": "unused"}, {"id": 4, "name": "face"}, {"id": 3, "name": "cat"}],
    }
    write(root / f"annotations/captions_{part}.json", ['{"images": [], "annotations": []}'])
    return write(root / f"annotations/instances_{part}.json", [json.dumps(document, indent=1)])


def yolo_labels(folder):
    for name in list(SIZES)[:-1]:  # an image without objects needs no file
        rows = [
            words(int(label == "face"), *(np.array([x + w / 2, y + h / 2, w, h]) / (SIZES[name] * 2)))
            for (x, y, w, h), label, ignore in objects(name)
            if not ignore
        ]
        write(folder / f"{name[:-4]}.txt", rows)


def yolo(root, part="train"):
    images(root / "images" / part)
    yolo_labels(root / "labels" / part)
    lines = ["path: ../datasets/mine", "train: images/train", "val: images/val", "test:", "names:", "  0: cat"]
    return write(root / "data.yaml", [*lines, "  1: face"])


def roboflow(root):
    images(root / "train/images")
    yolo_labels(root / "train/labels")
    return write(root / "data.yaml", ["train: ../train/images", "nc: 2", "names: ['cat', 'face']"])


def darknet(root):
    images(root / "obj")
    yolo_labels(root / "obj")
    write(root / "obj.names", ["cat", "face"])
    write(root / "train.txt", [f"data/obj/{name}" for name in SIZES])
    return write(root / "obj.data", ["classes = 2", "train = data/train.txt", "names = data/obj.names"])


def dlib(root):
    images(root / "pics")
    lines = ["<?xml version='1.0' encoding='ISO-8859-1'?>", "<?xml-stylesheet href='a.xsl'?>", "<dataset><images>"]
    for name in SIZES:
        boxes = [
            f"<box top='{y}' left='{x}' width='{w}' height='{h}' ignore='{ignore}'><label>{label}</label></box>"
            for (x, y, w, h), label, ignore in objects(name)
        ]
        lines += [f"<image file='pics/{name}'>", *boxes, "</image>"]
    return write(root / "training.xml", [*lines, "</images></dataset>"])


def labelme(root):
    images(root / "pics")
    for name, (width, height) in SIZES.items():
        shapes = [
            {"label": label, "shape_type": "rectangle", "points": [[x, y], [x + w, y + h]], "difficult": bool(ignore)}
            for (x, y, w, h), label, ignore in objects(name)
        ]
        document = {"shapes": shapes, "imagePath": f"../pics/{name}", "imageWidth": width, "imageHeight": height}
        write(root / f"json/{name[:-4]}.json", [json.dumps(document, indent=1).replace("/", "\\/")])
    return root / "json"


def cvat(root):
    images(root / "images/Default")
    lines = ["<annotations>", "<meta><labels><label><name>face</name></label></labels></meta>"]
    for name, (width, height) in SIZES.items():
        boxes = [
            f'<box label="{label}" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}">'
            f'<attribute name="ignore">{bool(ignore)}</attribute></box>'
            for (x, y, w, h), label, ignore in objects(name)
        ]
        lines += [f'<image name="{name}" subset="Default" width="{width}" height="{height}">', *boxes, "</image>"]
    return write(root / "annotations.xml", [*lines, "</annotations>"])


def info(root):
    images(root / "pics")
    write(root / "bg.txt", ["pics/empty.jpg"])
    lines = [words(f"pics/{name}", len(boxes), *np.ravel(boxes)) for name, boxes in BOXES.items()]
    return write(root / "info.dat", lines)


def vec(path, samples, count=None):
    header = np.array([count or len(samples), samples[0].size, 255 << 16], "<i4")
    path.write_bytes(header.tobytes() + b"".join(b"\0" + sample.astype("<i2").tobytes() for sample in samples))
    return path


WRITERS = [csv, corner_csv, wider, fddb, voc, labelimg, coco, yolo, roboflow, darknet, dlib, info, labelme, cvat]
WITH_IGNORED = [csv, corner_csv, wider, voc, labelimg, coco, dlib, labelme, cvat]
WITH_CLASSES = [csv, corner_csv, voc, labelimg, coco, yolo, roboflow, darknet, dlib, labelme, cvat]


def text_files(root):
    return sorted(path for path in root.rglob("*") if path.is_file() and path.suffix != ".jpg")


def load_dataset(annotations):
    return load_sources(list_sources([annotations], [], []), 24, None)
