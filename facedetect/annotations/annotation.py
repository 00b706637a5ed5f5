"""What a dataset says of one object. Coordinates are pixels from the top left of the image as displayed."""

import math
from typing import NamedTuple


class Annotation(NamedTuple):
    """One labelled object.

    Attributes
    ----------
    x, y, width, height : float
        Its box, which may pass the image's edge.
    ignore : bool
        It is neither an example nor background.
    turn : float
        The nose's distance right of the box's centre, in box widths.
    photo : str
        Equal for objects cut from one photo; empty where the image is the photo.
    landmarks : tuple of float
        The x and y of each of the five landmarks, or nothing.

    Examples
    --------
    >>> Annotation(10, 20, 30, 40).far_corner
    (40, 60)
    """

    x: float
    y: float
    width: float
    height: float
    ignore: bool = False
    turn: float = 0.0
    photo: str = ""
    landmarks: tuple[float, ...] = ()

    @property
    def far_corner(self) -> tuple[float, float]:
        """The x and y of the bottom right."""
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
