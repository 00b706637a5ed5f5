"""A whole training run, from a dataset to a model file and its report."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from classifiers.runtime.threads import thread_count
from facedetect.detection.second_look.networks.chain import Networks
from facedetect.errors import InputError
from facedetect.files import one_or_more
from facedetect.models.file_format import MAX_LABEL

from .checkpoint import format_begun_in
from .choices import choose_recipe
from .context import Progress
from .data.dataset import load_sources
from .data.listing import ListedImage, Paths, list_sources, sort_datasets
from .migrations import cropping_as_begun, recipe_as_begun
from .recipe import Recipe, checked_settings, read_settings, unused_settings
from .report.diagnosis import diagnose
from .report.page import N_FEATURES, write_report
from .trainer import scheme_for, train

OneOrMore = str | os.PathLike[str] | Paths


class Trained(NamedTuple):
    """What `train_cascade` made.

    Attributes
    ----------
    model, report : Path
        The files that it wrote.
    recipe : Recipe
        Every setting, with those that were chosen from the data.
    ran_out : bool
        Whether the negatives ran out, so that the cascade is shorter than the recipe allows.
    """

    model: Path
    report: Path
    recipe: Recipe
    ran_out: bool


def train_cascade(
    dataset: OneOrMore,
    output: str | os.PathLike[str],
    *,
    annotations: OneOrMore = (),
    positives: OneOrMore = (),
    backgrounds: OneOrMore = (),
    classes: str | Sequence[str] = (),
    images: str | os.PathLike[str] | None = None,
    recipe: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    log: Callable[[str], object] = lambda line: None,
    **settings: Any,
) -> Trained:
    """Train a detector, and write it with a report beside it. A run that was stopped carries on when called again.

    Parameters
    ----------
    dataset : path or sequence of paths
        Annotated datasets, or folders that hold positives and backgrounds. It may be empty.
    output : path
        The .npz file to write; with ``classic=True``, the .xml.
    annotations : path or sequence of paths
        Photos with every object boxed. The rest of each is background.
    positives : path or sequence of paths
        Cropped objects, or boxes in photos that are not background.
    backgrounds : path or sequence of paths
        Folders or lists of images without the object.
    classes : str or sequence of str
        The object, where a dataset has several kinds.
    images : path or None
        The folder of the annotated images, if they are not in a usual place.
    recipe : path or None
        A TOML file of settings.
    threads : int or None
        None is every core.
    log : callable
        It gets a line of progress after each round.
    **settings
        Those of a recipe, which docs/training-settings.md lists. They override the file, and any that neither gives
        are chosen from the data.

    Returns
    -------
    Trained

    References
    ----------
    Viola and Jones, "Rapid object detection using a boosted cascade of simple features", CVPR 2001.

    Bourdev and Brandt, "Robust object detection via soft cascade", CVPR 2005.

    Examples
    --------
    >>> from PIL import Image
    >>> for number in range(12):
    ...     Image.open("data/astronaut.jpg").rotate(number, center=(224, 118)).save(f"{number}.jpg")
    >>> with open("info.dat", "w") as boxes:
    ...     for number in range(12):
    ...         print(f"{number}.jpg 1 180 63 89 110", file=boxes)
    >>> train_cascade("info.dat", "tiny.npz", stumps=8, samples=200, networks=()).report.name
    'tiny.npz.html'
    """
    given = (read_settings(recipe) if recipe else {}) | checked_settings(settings)
    output, threads = Path(output), thread_count(threads)
    plain = check_request(output, given)
    checkpoint = output.with_suffix(".xml.checkpoint" if plain.classic else ".checkpoint")

    log("reading the data")
    given_apart = map(one_or_more, (annotations, positives, backgrounds))
    parts = zip(sort_datasets(one_or_more(dataset)), given_apart, strict=True)
    annotations, positives, backgrounds = ([*found, *named] for found, named in parts)
    sources = list_sources(annotations, positives, backgrounds, one_or_more(classes), plain.aspect, images=images)
    output.parent.mkdir(parents=True, exist_ok=True)
    begun_in = format_begun_in(checkpoint)
    chosen = recipe_as_begun(choose_recipe(sources, given), given, begun_in)
    cropping = cropping_as_begun(chosen, begun_in)
    data = load_sources(sources, chosen.object_size, threads, chosen.parts, checkpoint.parent, cropping)
    scheme = scheme_for(data, chosen, threads)
    inputs = f"{len(data.positives):,} positives, and {len(data.photos):,} images to take negatives from"
    inputs += f"; a window of {scheme.window.width} x {scheme.window.height} and {chosen.samples:,} samples a round"
    log(inputs)
    if checkpoint.exists():
        log(f"carrying on from {checkpoint}")

    model = train(data, chosen, checkpoint, threads, lambda done: log(_progress_line(done, scheme.unit)), begun_in)
    model = dataclasses.replace(model, label=chosen.label or _class_name(sources, output))
    scheme.save(model, output)
    depth = scheme.depth(model.cascade)
    look = None if chosen.classic else model.second_look
    n_networks = len({refiner.network for refiner in look.refiners}) if isinstance(look, Networks) else 0
    ran_out, outcome = depth < scheme.full_depth and not n_networks, f"{depth:,} {scheme.unit}"
    if chosen.networks:
        log(f"kept {n_networks} of {len(chosen.networks)} refinement networks" + ": it did not help" * (not n_networks))
    if ran_out:
        outcome += f" of {scheme.full_depth:,}: the negatives ran out. It is ready to use; more backgrounds would help"
    log(f"wrote {output}: {outcome}")

    report = output.with_name(f"{output.name}.html")
    diagnosis = diagnose(scheme, model.cascade, *data.split(chosen.held_out, chosen.seed), threads)
    features = scheme.first_features(model.cascade, N_FEATURES)
    write_report(report, output.name, f"{inputs}. The cascade has {outcome}.", scheme.unit, chosen, features, diagnosis)
    checkpoint.unlink(missing_ok=True)
    log(f"wrote {report}")
    return Trained(output, report, chosen, ran_out)


def check_request(output: Path, settings: Mapping[str, Any]) -> Recipe:
    """Refuse settings or a model's name that cannot work. Returns the settings with their defaults."""
    recipe = Recipe(**settings)
    classic = recipe.classic
    if misplaced := [name for name in unused_settings(recipe) if name in settings]:
        raise InputError(f"{misplaced[0]} is {'not' if classic else 'only'} a setting of a classic cascade")
    ending = ".xml" if classic else ".npz"
    if output.suffix.lower() != ending or output.is_dir():
        raise InputError(f"{output}: the model must be a file whose name ends in .npz or, with --classic, in .xml")
    if classic and output.exists() and b"<opencv_storage>" not in output.read_bytes():  # annotations are XML too
        raise InputError(f"{output}: this file is not a cascade, and would be lost; choose another name")
    return recipe


def _class_name(sources: Sequence[ListedImage], output: Path) -> str:
    """The one name that the datasets give the object, or else that of the model's file."""
    names = {name for source in sources for name in source.classes}
    name = names.pop() if len(names) == 1 else output.stem
    return "".join(filter(str.isprintable, name))[:MAX_LABEL] or "object"


def _progress_line(progress: Progress, unit: str) -> str:
    depth, full_depth, n_negatives, n_photos, seconds, counting = progress
    mining = f"{unit}; mined {n_negatives:,} negatives in {n_photos:,} scans"
    line = f"{depth:,} of {full_depth:,} {counting or mining}"
    left = f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
    return f"{line}; about {left} left" if depth < full_depth else line
