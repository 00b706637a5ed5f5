"""Writing still images and animations, as near to how the original looks as the format allows."""

import io
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin

from facedetect.errors import ImageError
from facedetect.files import atomic_path
from facedetect.media.images.colour_spaces import in_srgb
from facedetect.media.images.copies import is_deep, on_paper, shallow
from facedetect.media.images.image_reader import Page, register_heif
from facedetect.media.source import codec_errors
from facedetect.media.suffixes import IMAGE_FORMATS, suffix

_WITH_PAGES = {"TIFF", "HEIF", "MPO", "GIF", "PNG", "WEBP", "AVIF"}
_WITH_CMYK = {"JPEG", "MPO", "TIFF"}
_WITH_16_BITS = {"PNG", "TIFF", "PPM", "JPEG2000"}
_WITH_EXIF = {"JPEG", "MPO", "PNG", "WEBP", "AVIF", "HEIF"}
_WITH_PROFILE = {*_WITH_EXIF, "TIFF"}
_WITH_CODE_POINTS = {"PNG", "AVIF", "HEIF"}
_WITHOUT_ALPHA = {"JPEG", "MPO", "PPM", "BMP"}
_ENCODER_OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {"quality": 95, "subsampling": 0} for name in ("JPEG", "MPO")},
    "PNG": {"compress_level": 3},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 95},
    "AVIF": {"quality": 90, "speed": 8},
    "HEIF": {"quality": 70, "enc_params": {"preset": "ultrafast"}},
}


def image_format(path: Path) -> str:
    """The format that the extension asks for."""
    if suffix(path) not in IMAGE_FORMATS:
        raise ImageError(f"{path}: a still image cannot be written as {path.suffix}; choose .jpg or .png")
    return IMAGE_FORMATS[suffix(path)]


def write_image(
    path: Path,
    pictures: Sequence[Image.Image],
    format_name: str,
    original: Page | None = None,
    exif: bool = False,
    quality: int | None = None,
) -> None:
    """Write upright `pictures` as the pages of one file. `exif` says to keep that of the `original`.

    `quality`, from 1 to 100, is for JPEG, WebP, AVIF and HEIC. None keeps nearly all that the eye can see.
    """
    if len(pictures) > 1 and format_name not in _WITH_PAGES:
        raise ImageError(f"{path}: {format_name} cannot hold {len(pictures)} pages; choose .tif, .png, .webp or .gif")
    if format_name == "MPO" and len(pictures) == 1:
        format_name = "JPEG"
    with codec_errors(str(path), "cannot be written"), atomic_path(path) as temporary:
        if format_name == "HEIF":
            register_heif()
        first, *rest = pictures = [_fitted(picture, format_name) for picture in pictures]
        options = _ENCODER_OPTIONS.get(format_name, {}) | _appearance(first, format_name)
        if rest:
            options |= _page_options(pictures, format_name)
        if original is not None:
            options |= _like(original, format_name, exif)
        if quality is not None and "quality" in _ENCODER_OPTIONS.get(format_name, {}):
            options |= _quality_options(quality, format_name)
        # Given a file, Pillow would take a write that a full disk cut short for a whole one.
        first.save(encoded := io.BytesIO(), format_name, **options)
        content = encoded.getvalue()
        if format_name == "AVIF" and "cicp" in first.info:  # Pillow always says sRGB in the file's header
            tags = b"colrnclx" + struct.pack(">2H", *first.info["cicp"])
            content = re.sub(rb"(?s)colrnclx....", lambda _: tags, content)
        temporary.write_bytes(content)


def _fitted(picture: Image.Image, format_name: str) -> Image.Image:
    """`picture` in a mode that the format can hold."""
    info = dict(picture.info)
    if is_deep(picture) and format_name != "TIFF":
        pixels = np.asarray(picture) if format_name in _WITH_16_BITS and picture.mode != "F" else None
        if pixels is not None and 0 <= pixels.min() <= pixels.max() < 1 << 16:
            picture = Image.fromarray(pixels.astype("<u2", copy=False))
        elif not (picture.mode == "F" and format_name == "PPM"):
            picture = shallow(picture)
    if format_name in _WITHOUT_ALPHA:
        picture = on_paper(picture)
    picture.info = info
    if (
        (picture.mode == "CMYK" and format_name not in _WITH_CMYK)
        or (picture.mode in ("L", "LA") and format_name in ("WEBP", "QOI"))
        or (picture.mode.startswith("RGB") and "icc_profile" in info and format_name not in _WITH_PROFILE)
        or ("cicp" in info and format_name not in _WITH_CODE_POINTS)
    ):
        return in_srgb(shallow(picture))
    return picture


def _appearance(picture: Image.Image, format_name: str) -> dict[str, Any]:
    info = picture.info
    options: dict[str, Any] = {key: info[key] for key in ("icc_profile", "xmp") if key in info}
    if all(0 < dots < 1 << 16 for dots in info.get("dpi", [0])):
        options["dpi"] = tuple(float(dots) for dots in info["dpi"])
    if format_name == "PNG":  # Pillow reads these chunks but does not write them
        chunks = options["pnginfo"] = PngImagePlugin.PngInfo()
        for name, key in (b"gAMA", "gamma"), (b"cHRM", "chromaticity"):
            if values := np.ravel(info.get(key, ())).tolist():
                chunks.add(name, b"".join(struct.pack(">I", round(value * 100_000)) for value in values))
        if "srgb" in info:
            chunks.add(b"sRGB", bytes([info["srgb"]]))
        if "cicp" in info:
            chunks.add(b"cICP", bytes([*info["cicp"], 0, 1]))  # RGB, over the full range
        if "xmp" in info:
            chunks.add_itxt("XML:com.adobe.xmp", info["xmp"].decode())
    elif format_name == "TIFF" and "xmp" in info:
        options["tiffinfo"] = {ExifTags.Base.XMLPacket: info["xmp"]}
    elif "cicp" in info:
        primaries, transfer = info["cicp"]
        options |= {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
        options["advanced"] = {"color-primaries": str(primaries), "transfer-characteristics": str(transfer)}  # AVIF
    return options


def _quality_options(quality: int, format_name: str) -> dict[str, Any]:
    if format_name in ("JPEG", "MPO"):  # under 90, colour at full resolution is not worth its bytes
        return {"quality": int(quality), "qtables": None, "subsampling": "4:4:4" if quality >= 90 else "4:2:0"}
    return {"quality": int(quality), "lossless": False}


def _page_options(pictures: Sequence[Image.Image], format_name: str) -> dict[str, Any]:
    first, *rest = pictures
    options: dict[str, Any] = {"save_all": True, "append_images": rest}
    if format_name in ("TIFF", "HEIF", "MPO"):
        for picture in rest:
            picture.encoderinfo = {"icc_profile": picture.info.get("icc_profile")}
        return options
    if any(picture.size != first.size for picture in rest):
        raise ValueError(f"{format_name} cannot hold pages of different sizes; choose .tif")
    options["duration"] = [round(picture.info.get("duration", 100)) for picture in pictures]
    if format_name != "GIF" or "loop" in first.info:
        options["loop"] = first.info.get("loop", 1)
    if format_name == "GIF" and any(picture.mode.endswith("A") for picture in pictures):
        options["disposal"] = 2  # or the last frame would show through the transparent parts of the next
    return options


def _like(original: Page, format_name: str, exif: bool) -> dict[str, Any]:
    options: dict[str, Any] = {}
    image: Any = original.image
    if format_name == "JPEG" and image.format in ("JPEG", "MPO") and not exif:
        # With the same tables, the pixels that were not painted come through nearly unchanged, at the same file size.
        options = {"quality": -1, "qtables": image.quantization, "subsampling": JpegImagePlugin.get_sampling(image)}
    elif format_name == "WEBP":
        options = {"lossless": image.format == "WEBP" and b"VP8L" in original.source.head(1 << 16)}
    if exif and format_name in _WITH_EXIF and (tags := _upright_exif(image)):
        options["exif"] = tags
    return options


def _upright_exif(image: Image.Image) -> bytes | None:
    try:
        tags = Image.Exif()
        tags.load(image.info.get("exif") or b"")
        tags.pop(ExifTags.Base.Orientation, None)
        data = tags.tobytes() if tags else b""
    except (SyntaxError, ValueError, TypeError, AttributeError, OSError, struct.error):  # damaged tags are left behind
        return None
    return data if len(data) <= 65533 else None  # the most that JPEG holds
