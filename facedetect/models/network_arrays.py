"""The arrays that hold refinement networks, in a model or in a checkpoint. One that runs twice is held once."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from classifiers.solvers.networks.layers import Convolution
from classifiers.solvers.networks.network import Network
from facedetect.detection.second_look.networks.chain import AnyRefiner
from facedetect.detection.second_look.networks.format_3 import Format3Refiner
from facedetect.detection.second_look.networks.refiner import Refiner, architecture_for
from facedetect.errors import ModelError

from .checks import MAX_STEPS, checked_array, checked_window, require

MAX_LAYERS, MAX_CHANNELS = 24, 512


def refiner_arrays(refiners: Sequence[AnyRefiner]) -> dict[str, Any]:
    """Those of format 3 are rows of `looks`, and run before the rows of `refiners`."""
    networks, looks, rows = list(dict.fromkeys(refiner.network for refiner in refiners)), [], []
    for one in refiners:
        first, last = ((window.width, window.object_size) for window in (one.windows[0], one.windows[-1]))
        shared = networks.index(one.network), *first, one.trust, one.weight, one.bias, one.threshold
        if isinstance(one, Format3Refiner):
            looks.append((*shared, one.looks_again - 2 * one.mirrored))
        else:
            flags = one.mirrored, one.marks_only, one.windows[0].colour
            rows.append((*shared, *flags, *(last if len(one.windows) > 1 else (0, 0))))
    arrays = {"looks": np.array(looks, float).reshape(-1, 8), "refiners": np.array(rows, float).reshape(-1, 12)}
    for index, network in enumerate(networks):
        branches = enumerate(network.architecture.branches)
        layers = [(*convolution, number) for number, branch in branches for convolution in branch.convolutions]
        parameters = [array.ravel() for pair in zip(network.weights, network.biases, strict=True) for array in pair]
        arrays[f"network{index}_convolutions"] = np.array(layers, np.int64).reshape(-1, 6)
        arrays[f"network{index}_units"] = np.array(network.architecture.n_units, np.int64)
        arrays[f"network{index}_parameters"] = np.concatenate(parameters).astype(np.float16)
    return arrays


def read_refiners(arrays: Mapping[str, np.ndarray], colour: bool, has_landmarks: bool) -> tuple[AnyRefiner, ...]:
    """The checked inverse of `refiner_arrays`. Those of format 3 have the scan's `colour`."""
    looks = checked_array(arrays, "looks", np.float64, None, 8).tolist()
    rows = checked_array(arrays, "refiners", np.float64, None, 12).tolist()
    require(len(looks) + len(rows) <= MAX_STEPS, f"it has more than {MAX_STEPS} networks")
    network, refiners = functools.cache(functools.partial(_network, arrays)), list[AnyRefiner]()
    for index, side, size, trust, weight, bias, threshold, again in looks:
        require(again in (0, 1, -1) and (refiners or not again) and threshold >= -100, "a network is out of range")
        window, numbers = checked_window(np.array([side, side, size, size]), colour), (trust, weight, bias, threshold)
        flags = again != 0, again < 0, has_landmarks
        refiners.append(Format3Refiner((window,), network(int(index), window.width), *numbers, *flags))
    for index, side, size, trust, weight, bias, threshold, mirrored, marks_only, in_colour, *surroundings in rows:
        require((refiners or not marks_only) and threshold >= -100, "a network is out of range")
        pairs = [(side, size), surroundings][: 1 + any(surroundings)]
        windows = tuple(checked_window(np.repeat(pair, 2), bool(in_colour)) for pair in pairs)
        found = network(int(index), *(window.width for window in windows))
        flags = bool(mirrored), bool(marks_only), bool(refiners) and found is refiners[-1].network
        refiners.append(Refiner(windows, found, trust, weight, bias, threshold, *flags))
    return tuple(refiners)


def _network(arrays: Mapping[str, np.ndarray], index: int, *sides: int) -> Network:
    name = f"network{index}_"
    if f"{name}layers" in arrays:  # format 3 lists the last two layers too, and has no padding, shortcut or branch
        rows = checked_array(arrays, f"{name}layers", np.int64, None, 3)
        require(len(rows) >= 2, "a network has too few layers")
        rows, n_units = np.pad(rows[:-2], [(0, 0), (0, 3)]), int(rows[-2, 0])
    else:
        rows = checked_array(arrays, f"{name}convolutions", np.int64, None, 6)
        n_units = int(checked_array(arrays, f"{name}units", np.int64))
    require(len(rows) <= MAX_LAYERS and max(rows.max(initial=0), n_units) <= MAX_CHANNELS, "a network is too large")
    branches = [[Convolution(*row) for *row, branch in rows.tolist() if branch == n] for n in range(len(sides))]
    try:
        architecture = architecture_for(list(zip(sides, branches, strict=True)), n_units)
    except ValueError as error:
        raise ModelError(str(error)) from None
    counts = [count for layer in architecture.layers for count in (len(layer.taps) * layer.channels, layer.channels)]
    parameters = checked_array(arrays, f"{name}parameters", np.float16, sum(counts)).astype(np.float32)
    require(np.isfinite(parameters).all(), "a network holds a number out of range")
    parts = np.split(parameters, np.cumsum(counts)[:-1])
    weights = (part.reshape(-1, len(bias)) for part, bias in zip(parts[::2], parts[1::2], strict=True))
    return Network(architecture, tuple(weights), tuple(parts[1::2]))
