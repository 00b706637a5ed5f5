"""What a dataset says of one object. Coordinates are pixels from the top left of the image as displayed."""

import math
from typing import NamedTuple


class Annotation(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    ignore: bool = False  # neither an example nor background
    turn: float = 0.0  # as in `View`
    photo: str = ""  # equal for objects cut from one photo; empty where the image is the photo
    landmarks: tuple[float, ...] = ()  # x and y of each of `LANDMARKS`, or nothing

    @property
    def far_corner(self) -> tuple[float, float]:
        return self.x + self.width, self.y + self.height


class Ellipse(Annotation):
    """An object outlined by an ellipse, which touches all four sides of the box."""

    axes = (math.nan, math.nan, math.nan)  # the two radii, and the angle in radians from the x axis to the first

    @classmethod
    def from_axes(cls, major: float, minor: float, angle: float, centre_x: float, centre_y: float) -> "Ellipse":
        cos, sin = math.cos(angle), math.sin(angle)
        across, down = math.hypot(major * cos, minor * sin), math.hypot(major * sin, minor * cos)
        ellipse = cls(centre_x - across, centre_y - down, 2 * across, 2 * down)
        ellipse.axes = major, minor, angle
        return ellipse
