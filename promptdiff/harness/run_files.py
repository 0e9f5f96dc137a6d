"""`--raw-out DIR` and `--transcript-out DIR`: files for each run, under the npm tool's names."""

from pathlib import Path

from msgspec.structs import replace

from promptdiff.contracts.job import Job
from promptdiff.contracts.recording import Recording
from promptdiff.errors import Refusal
from promptdiff.harness.slugs import slugs_of
from promptdiff.runners.registry import RUNNERS


def with_run_files(job: Job, raw_folder: Path | None, transcript_folder: Path | None) -> Job:
    if not (raw_folder or transcript_folder):
        return job
    if transcript_folder:
        _require_event_streams(job)
    recording = Recording(
        slugs=tuple(slugs_of([scenario.name for scenario in job.scenarios])),
        raw_folder=str(raw_folder) if raw_folder else None,
        transcript_folder=str(transcript_folder) if transcript_folder else None,
    )
    return replace(job, recording=recording)


def _require_event_streams(job: Job) -> None:
    for request in (job.scenarios[0].baseline, job.scenarios[0].proposed):
        if request and not RUNNERS[request.runner].streams_events:
            able = " or ".join(name for name, kind in RUNNERS.items() if kind.streams_events)
            raise Refusal(
                f"--transcript-out needs the {able} runner: {request.runner} has no stream of "
                "events. --raw-out works with every runner."
            )
