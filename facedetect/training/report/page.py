"""The report of a run: one HTML page that needs no other file."""

import base64
import html
import io
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from facedetect.files import atomic_path
from facedetect.training.recipe import Recipe, format_recipe
from facedetect.training.scheme import Feature

from .diagnosis import Diagnosis, Example

N_FEATURES = 12
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #202020; background: white; max-width: 980px; margin: 2em auto }
.row { display: flex; flex-wrap: wrap; gap: 10px; align-items: start }
figure { margin: 0; font-size: 12px; overflow-wrap: anywhere }
.examples figure { width: 112px } .features figure { width: 152px } .charts svg { width: 330px }
figure img, figure svg { display: block; width: 100% }
table { border-collapse: collapse; font-size: 13px } td, th { padding: 0 8px; text-align: right }
"""
_ADDED, _SUBTRACTED = "#e69f00", "#0072b2"


def write_report(
    path: Path, title: str, summary: str, unit: str, recipe: Recipe, features: Sequence[Feature], found: Diagnosis
) -> None:
    """`unit` is what the depths count."""
    depths, recalls, false_alarms = zip(*found.rates, strict=True)
    rows = "".join(f"<tr><td>{depth}<td>{recall:.3f}<td>{rate:,.1f}" for depth, recall, rate in found.rates)
    low = min(math.floor(min(recalls) * 20) / 20, 0.95)
    recall_ticks = [(value, f"{value:.2f}") for value in np.linspace(low, 1, 6)]
    powers = np.log10(np.maximum(false_alarms, 0.1))
    rate_ticks = [(n, f"{10**n:,}") for n in range(math.floor(powers.min()), math.floor(powers.max()) + 2)]
    mean = _picture(np.interp(found.mean_object, [found.mean_object.min(), found.mean_object.max() + 1e-3], [30, 225]))
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{html.escape(title)}</title><style>{_STYLE}</style>
<h1>{html.escape(title)}</h1>
<p>{html.escape(summary)}
<h2>Recall and false alarms by stage</h2>
<p>Both are of single windows in held-out photos, before boxes are merged and scored. Recall is the share of
{found.n_objects:,} objects whose centred window passes. A detector needs only one of an object's many windows to pass.
<div class="row charts">
{_chart("Recall", unit, depths, recalls, recall_ticks)}
{_chart("False windows in a megapixel", unit, depths, powers.tolist(), rate_ticks)}
<table><tr><th>{unit}<th>recall<th>false windows{rows}</table></div>
<h2>The first features, over the mean object</h2>
<p>Orange areas are added and blue ones subtracted, on the channels named.
<div class="row features">{"".join(_feature(feature, mean, found.mean_object.shape) for feature in features)}</div>
<h2>The hardest positives</h2>
<p>The objects that are rejected soonest, with how far each gets. Look here for wrong or loose boxes.
{_gallery(found.hardest_positives, unit)}
<h2>The hardest negatives</h2>
<p>Background windows that get furthest, one to a held-out photo. Look here for objects that have no box.
{_gallery(found.hardest_negatives, unit)}
<h2>The recipe</h2>
<pre>{html.escape(format_recipe(recipe))}</pre>
"""
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def _picture(patch: np.ndarray) -> str:
    """The window inside a patch's border, as a URL."""
    content = io.BytesIO()
    Image.fromarray(patch[1:-1, 1:-1].astype(np.uint8)).save(content, "PNG")
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def _chart(
    title: str, unit: str, depths: Sequence[int], values: Sequence[float], ticks: Sequence[tuple[float, str]]
) -> str:
    def place(value: float) -> str:
        return f"{np.interp(value, [ticks[0][0], ticks[-1][0]], [200, 30]):.1f}"

    points = " ".join(f"{65 + 250 * x / depths[-1]:.1f},{place(y)}" for x, y in zip(depths, values, strict=True))
    grid = "".join(
        f'<path d="M65 {place(value)}h250" stroke="#ddd"/><text x="60" y="{place(value)}" dy="4">{label}</text>'
        for value, label in ticks
    )
    return (
        f'<svg viewBox="0 0 330 225" font-size="12"><text x="65" y="16" font-weight="bold">{title}</text>'
        f'<g text-anchor="end">{grid}<text x="70" y="218">0</text><text x="315" y="218">{depths[-1]} {unit}</text></g>'
        f'<polyline points="{points}" fill="none" stroke="{_SUBTRACTED}" stroke-width="2"/></svg>'
    )


def _feature(feature: Feature, mean: str, patch_shape: tuple[int, ...]) -> str:
    """Rectangles on one channel are added up first, so that the halves of an edge show as they are drawn in books."""
    height, width = patch_shape[0] - 2, patch_shape[1] - 2
    channels: dict[str, np.ndarray] = {}
    for channel, x, y, across, down, weight in feature:
        if weight:
            channels.setdefault(channel, np.zeros((height, width)))[y : y + down, x : x + across] += weight
    shapes = ""
    for weights in channels.values():
        for colour, mask in (_ADDED, weights > 0), (_SUBTRACTED, weights < 0):
            outline = "".join(f"M{x} {y}h1v1h-1z" for y, x in np.argwhere(mask))
            shapes += f'<path d="{outline}" fill="{colour}" opacity="0.55"/>' if outline else ""
    picture = f'<image href="{mean}" width="{width}" height="{height}"/>'
    return f'<figure><svg viewBox="0 0 {width} {height}">{picture}{shapes}</svg>{", ".join(channels)}</figure>'


def _gallery(examples: Sequence[Example], unit: str) -> str:
    figures = (
        f'<figure title="{html.escape(photo)}"><img alt="" src="{_picture(pixels)}">'
        f"{html.escape(os.path.basename(photo))}<br>{unit}: {passed}</figure>"
        for pixels, photo, passed in examples
    )
    return f'<div class="row examples">{"".join(figures) or "There are none."}</div>'
