"""Where a job writes each run's raw result and transcript."""

from msgspec import Struct


class Recording(Struct, frozen=True, kw_only=True):
    slugs: tuple[str, ...]  # what each scenario's file names start with, in the job's order
    raw_folder: str | None = None
    transcript_folder: str | None = None
