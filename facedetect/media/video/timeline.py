"""One timeline for MPEG recordings that were joined end to end, and whose clock starts afresh at each join."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

_LEAST_STEP, GREATEST_STEP = -0.1, 10  # seconds between two packets of a stream, short of a join
_MOST_HELD = 500  # packets


def rejoined(packets: Iterable[Any]) -> Iterator[Any]:
    """`packets`, with the times of each part moved to follow the part before.

    All streams move by the same amount, so that sound and picture stay in step. To find that amount, a part's first
    packets are held back until every stream has reached it.
    """
    # For each stream, in seconds:
    clocks: dict[int, float] = {}  # its last decoding time, as in the file
    shifts: dict[int, float] = {}  # what is added to its times
    ends: dict[int, float] = {}  # where it has got to on the new timeline
    starts: dict[int, float] = {}  # where its new part starts, as in the file, if it has reached the join
    held: list[Any] = []
    latest_shift = 0.0

    def shifted(packet: Any) -> Any:
        index, tick = packet.stream.index, float(packet.time_base)
        shift = round(shifts.get(index, latest_shift) / tick)
        if packet.pts is not None:
            packet.pts += shift
        if packet.dts is not None:
            packet.dts += shift
            ends[index] = max(ends.get(index, -math.inf), _shown_at(packet) + (packet.duration or 0) * tick)
        return packet

    def release() -> Iterator[Any]:
        """Place the new part as early as it can go without overlapping any stream, and give up its packets."""
        nonlocal latest_shift
        latest_shift = max((ends[index] - start for index, start in starts.items()), default=latest_shift)
        shifts.update(dict.fromkeys(starts, latest_shift))
        yield from map(shifted, held)
        held.clear()
        starts.clear()

    for packet in packets:
        index = packet.stream.index
        if packet.dts is not None and packet.stream.type != "subtitle":  # which comes too seldom to tell a join by
            clock = packet.dts * float(packet.time_base)
            if abs(_shown_at(packet) - clock) > GREATEST_STEP:  # FFmpeg has guessed it from the part before
                clock = _shown_at(packet)
            if not _LEAST_STEP <= clock - clocks.get(index, clock) <= GREATEST_STEP:
                if index in starts:
                    yield from release()
                starts[index] = _shown_at(packet)
            clocks[index] = clock
            shifts.setdefault(index, latest_shift)
        if index not in starts:
            yield shifted(packet)
            continue
        held.append(packet)
        if len(starts) == len(clocks) or len(held) > _MOST_HELD:
            yield from release()
    yield from release()


def _shown_at(packet: Any) -> float:
    return (packet.dts if packet.pts is None else packet.pts) * float(packet.time_base)
