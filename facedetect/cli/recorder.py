"""Sending what came of each input to the results, the journal, the review page and stderr."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from facedetect.batch.inputs import Input
from facedetect.batch.job import Job, Outcome, recording_errors
from facedetect.batch.journal import Entry, Journal
from facedetect.batch.review_page import ReviewPage
from facedetect.cli.common import error_line, printable
from facedetect.cli.printing import Report, counted, json_record
from facedetect.cli.progress import ProgressBars
from facedetect.cli.tally import FaceCount, Tally
from facedetect.defaults import THRESHOLD
from facedetect.face import Frame

if TYPE_CHECKING:
    from facedetect.annotations.export import Labels


@dataclass
class Recorder:
    """Results go to a `report` or to `labels`, or nowhere. If it `summarises`, a video gets a line for each track."""

    job: Job
    bars: ProgressBars
    quiet: bool
    summarises: bool
    report: Report | None = None
    labels: "Labels | None" = None
    journal: Journal | None = None
    page: ReviewPage | None = None
    tally: Tally = field(default_factory=Tally)

    def replay(self, journal: Journal) -> None:
        """Record again what the journal has kept from an earlier run."""
        for entry in journal.entries():
            outcome = Outcome(Input(entry.name, os.path.abspath(entry.name)), outputs=entry.outputs)
            self._record(outcome, entry.frames, None)
            journal.mark_results()

    def still_to_do(self, inputs: Iterable[Input]) -> Iterator[Input]:
        for item in inputs:
            if self.journal and self.journal.was_done(item):
                self.tally.n_resumed += 1
                self.bars.file_done()
            else:
                yield item

    def record(self, outcome: Outcome) -> None:
        name = outcome.item.name
        count = self._record(outcome, self.job.frames(outcome, self.bars.frames), self.journal)
        if self.journal and count.n_frames:
            self.journal.end_input(Entry(name, outcome.stamp, outcome.outputs, bool(outcome.error), []))
        hides, copy = self.job.pictures.style.hides, self.job.copy_of(outcome)
        if outcome.error:
            old = self.job.destinations.copy_file
            note = f"; {_short(old)} is as it was, and may show faces" if hides and old and old.exists() else ""
            self.bars.say(error_line(outcome.error + ("" if copy else note)))
        if hides and copy and not self.quiet:
            self.bars.say(printable(f"{name}: {count.hiding_summary()}, written to {_short(copy)}"))
            if not self.summarises and (kept := count.track_lines(only_kept=True)):  # so that a wrong id is noticed
                self.bars.say(kept.rstrip())
        self.bars.file_done()

    def _record(self, outcome: Outcome, frames: Iterable[Frame], journal: Journal | None) -> FaceCount:
        item, count, records = outcome.item, FaceCount(THRESHOLD if self.job.pictures.style.hides else 0), []
        for frame in frames:
            count.add(frame)
            if not (self.summarises and outcome.is_video):
                self._write(outcome, frame)
            if journal:
                journal.add_frame(frame)
            if self.page:
                records.append(json_record(item.name, frame))
        if outcome.skipped:
            self.tally.skipped[outcome.skipped] += 1
            return count
        if self.report and self.summarises and outcome.is_video and count.n_frames:
            with self.bars.cleared():
                self.report.write(f"{printable(item.name)}: {counted(count.n_faces, 'face')}\n{count.track_lines()}")
        self.tally.add(count, failed=bool(outcome.error))
        if self.page:
            if records and not outcome.preview:  # of a video, or of what an earlier run did
                outcome.preview = self.job.preview(outcome, records[-1].get("frame", 0) + 1)
            records = records or [json_record(item.name, frame) for frame in item.given or ()]  # for the next round
            self.page.add(outcome, records, count.n_faces)
        return count

    def _write(self, outcome: Outcome, frame: Frame) -> None:
        if self.report:
            with self.bars.cleared() if self.report.on_terminal else contextlib.nullcontext():
                self.report.add(outcome.item.name, frame)
        elif self.labels and not outcome.error:
            with recording_errors(outcome):
                self.labels.add(outcome.item.path, frame)


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
