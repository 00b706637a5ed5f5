"""What a video says of how to show it, beside its pixels: projection, stereo layout, and the display it was graded on.

FFmpeg reports these as C structures on each frame. PyAV cannot set them on a new stream, but it can copy them from a
stream that it has opened. So they are written as the header of an empty Matroska file, and copied from there.
"""

import io
import struct
from typing import Any

import av

from facedetect.media.video.framing import CLUSTER, SEGMENT

_EQUIRECTANGULAR, _CUBEMAP, _PART_OF_SPHERE = range(3)
# For side by side, top and bottom, and a checkerboard: Matroska's StereoMode, the same with the right eye first, and
# H.264's frame packing.
_STEREO_MODES = {1: (1, 11, 3), 2: (3, 2, 4), 4: (5, 4, 0)}
_CODEC_IDS = {"libx264": b"V_MPEG4/ISO/AVC", "libx265": b"V_MPEGH/ISO/HEVC", "libvpx-vp9": b"V_VP9"}


class SideData:
    """That of one decoded frame. A private field is empty if the frame does not have it."""

    def __init__(self, frame: Any) -> None:
        def fields(name: str, layout: str) -> tuple[int, ...]:
            return () if (data := frame.side_data.get(name)) is None else struct.unpack_from(layout, data)

        self.matrix = fields("DISPLAYMATRIX", "9i") or (1, 0, 0, 0, 1, 0, 0, 0, 1)
        self._sphere = fields("SPHERICAL", "4i5I")  # projection, yaw, pitch, roll, left, top, right, bottom, padding
        self._stereo = fields("STEREO3D", "2i")  # layout, flags
        self._light_levels = fields("CONTENT_LIGHT_LEVEL", "2I")  # of the brightest pixel and the brightest frame
        ratios = fields("MASTERING_DISPLAY_METADATA", "20i")  # x and y of red, green, blue, white; least and most light
        self._display = [top / (bottom or 1) for top, bottom in zip(ratios[::2], ratios[1::2], strict=True)]

    @property
    def is_spherical(self) -> bool:
        return bool(self._sphere) and self._sphere[0] in (_EQUIRECTANGULAR, _CUBEMAP, _PART_OF_SPHERE)

    @property
    def wraps_round(self) -> bool:
        """Whether the left and right edges meet."""
        return self.is_spherical and self._sphere[0] != _CUBEMAP and self._sphere[4] == self._sphere[6] == 0

    def encoder_parameters(self, codec: str) -> dict[str, str]:
        """The settings that make x264 or x265 state it among the frames, where any container can hold it."""
        parameters, is_hevc = {}, codec == "libx265"
        if self._display:
            red, green, blue, white = (
                "({:.0f},{:.0f})".format(*(50_000 * value for value in self._display[at : at + 2]))
                for at in (0, 2, 4, 6)
            )
            least, most = (round(10_000 * value) for value in self._display[8:])
            parameters["master-display" if is_hevc else "mastering-display"] = (
                f"G{green}B{blue}R{red}WP{white}L({most},{least})"
            )
        if self._light_levels:
            parameters["max-cll" if is_hevc else "cll"] = "{},{}".format(*self._light_levels)
        if self._stereo and self._stereo[0] in _STEREO_MODES and not self._stereo[1] & 1 and not is_hevc:
            parameters["frame-packing"] = str(_STEREO_MODES[self._stereo[0]][2])
        return parameters

    def state_in(self, stream: Any) -> None:
        """Have the container state it of a new stream. This resets the settings of the stream's encoder."""
        if not (video := self._elements()) or (codec_id := _CODEC_IDS.get(stream.codec_context.name)) is None:
            return
        track = element(0xD7, 1) + element(0x83, 1) + element(0x86, codec_id)  # TrackNumber, TrackType, CodecID
        tracks = element(0x1654AE6B, element(0xAE, track + element(0xE0, video)))  # Tracks, TrackEntry, Video
        header = element(0x1A45DFA3, element(0x4282, b"matroska"))  # EBML, DocType
        with av.open(io.BytesIO(header + element(SEGMENT, tracks + element(CLUSTER, b""))), "r", "matroska") as empty:
            av.BitStreamFilterContext("null", empty.streams[0], stream)

    def _elements(self) -> bytes:
        colour = b"".join(map(element, (0x55BC, 0x55BD), self._light_levels))  # MaxCLL, MaxFALL
        if self._display:  # MasteringMetadata
            colour += element(0x55D0, b"".join(map(element, (*range(0x55D1, 0x55D9), 0x55DA, 0x55D9), self._display)))
        elements = element(0x55B0, colour) if colour else b""  # Colour
        if self._stereo and self._stereo[0] in _STEREO_MODES:
            elements += element(0x53B8, _STEREO_MODES[self._stereo[0]][self._stereo[1] & 1])
        if self.is_spherical:
            projection, *angles, left, top, right, bottom, padding = self._sphere
            kind, numbers = (2, (0, 0, padding)) if projection == _CUBEMAP else (1, (0, top, bottom, left, right))
            shape = element(0x7671, kind) + element(0x7672, b"".join(number.to_bytes(4) for number in numbers))
            pose = b"".join(element(0x7673 + axis, angle / 65536) for axis, angle in enumerate(angles))
            elements += element(0x7670, shape + pose)  # Projection
        return elements


def element(name: int, content: bytes | int | float) -> bytes:
    """The bytes of a Matroska element (RFC 9559) with the id `name`."""
    if not isinstance(content, bytes):
        content = struct.pack(">d" if isinstance(content, float) else ">Q", content)
    return name.to_bytes((name.bit_length() + 7) // 8) + (0x4000 | len(content)).to_bytes(2) + content
