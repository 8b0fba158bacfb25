"""The Dataflow runner: a job on the service for each job of a run."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.dataflow.dataflow_runner import DataflowRunner

from fodder_core import storage
from fodder_core.errors import FodderError
from pipelines.progress import Watcher
from pipelines.runners.base import Build, Runner
from pipelines.runners.options import PREINSTALLED, job_name, quiet_beam, read_options, refuse_unknown

_REQUIRED = {
    "project": "PROJECT",
    "region": "REGION",
    "sdk_container_image": "IMAGE",
    "temp_location": "gs://BUCKET/FOLDER",
}
_MACHINES = (
    "--worker_machine_type=n2-standard-8",  # The service's own default has one core and 3.75 GB.
    # Its 25 GB would have to hold the system, an image with CUDA, the models, and each core's file before its upload.
    "--disk_size_gb=100",
    # One container for all of a machine's processes, which then share one download of each model.
    "--experiments=use_sibling_sdk_workers",
)
_GPU_HINT = ("accelerator=", "beam:resources:accelerator:v1=")
_PACKAGES = ("google.cloud.dataflow", "google.cloud.storage", "google_auth_httplib2")


def check_dataflow(beam_options: Sequence[str], addresses: Sequence[str] = ()) -> None:
    """Left to itself, Beam names faults one at a time, guesses the region and creates a bucket."""
    refuse_unknown(beam_options)
    options = read_options(beam_options)[0]
    faults = []
    if missing := [f"--{name}={value}" for name, value in _REQUIRED.items() if not getattr(options, name)]:
        faults.append(f"Dataflow needs more options. Add them behind `--`: {' '.join(missing)}")
    faults += [
        f"--{name} must be a folder on gs://, not {storage.redact(folder)}."
        for name in ("temp_location", "staging_location")
        if (folder := getattr(options, name)) and not folder.startswith("gs://")
    ]
    if local := next(filter(storage.is_local, addresses), None):
        faults.append(
            f"Dataflow's workers can't reach {local} on this machine. Keep inputs, output and --work on gs://."
        )
    if not all(map(_is_installed, _PACKAGES)):
        faults.append("Dataflow's client is not installed. In Fodder's folder, run: pip install '.[dataflow]'")
    if faults:
        raise FodderError("\n".join(faults))


def _is_installed(package: str) -> bool:
    with suppress(ModuleNotFoundError):
        return importlib.util.find_spec(package) is not None
    return False


@contextmanager
def open_dataflow_runner(workers: int | None, beam_options: Sequence[str], watcher: Watcher | None) -> Iterator[Runner]:
    check_dataflow(beam_options)
    limit = [f"--max_num_workers={workers}"] if workers else []
    with quiet_beam():
        yield _DataflowRunner([*PREINSTALLED, *_MACHINES, *limit, *beam_options], watcher)


class _DataflowRunner(Runner):
    def __init__(self, flags: list[str], watcher: Watcher | None) -> None:
        super().__init__(watcher)
        self._flags = flags
        self._options = read_options(flags)[0]
        # As a pipeline's hint, the GPU would be rented for every step of every job.
        hints = self._options.resource_hints
        self._gpu = next((hint.partition("=")[2] for hint in reversed(hints) if hint.startswith(_GPU_HINT)), None)
        self._other_hints = [hint for hint in hints if not hint.startswith(_GPU_HINT)]

    def accelerated(self, transform: beam.PTransform) -> beam.PTransform:
        return _OnGpu(transform, self._gpu) if self._gpu else transform

    def execute(self, name: str, build: Build) -> None:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError

        from pipelines.runners.dataflow_job import DataflowJob  # These three need the extra.

        title = job_name(self._options.job_name, name)
        options = PipelineOptions([*self._flags, f"--job_name={title}"])
        options.view_as(StandardOptions).resource_hints = self._other_hints
        runner = DataflowRunner()
        try:
            pipeline = beam.Pipeline(runner, options)
        except ValueError as error:
            raise FodderError(" ".join(str(error).split())) from error
        build(pipeline)
        try:
            submitted: Any = pipeline.run(test_runner_api=False)
        except (GoogleAPIError, GoogleAuthError) as error:
            cause = str(error).strip().rpartition("\n")[2].rstrip(".")
            raise FodderError(f"Dataflow refused the job {title}: {cause}. Run the same command to resume.") from error
        if self._options.dry_run or not submitted.has_job:
            option = "--dry_run" if self._options.dry_run else "--template_location"
            raise FodderError(f'{option} built "{name}" and submitted nothing. Later jobs need its results.')
        DataflowJob(runner.dataflow_client, submitted.job_id(), self._options.project, self._options.region).wait(name)


class _OnGpu(beam.PTransform):
    """The shuffles keep Dataflow from fusing the step with its neighbours, which would then hold the GPUs too."""

    def __init__(self, step: beam.PTransform, gpu: str) -> None:
        super().__init__()
        self._step = step
        self._gpu = gpu

    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        step = self._step.with_resource_hints(accelerator=self._gpu)
        return tasks | "Before" >> beam.Reshuffle() | step | "After" >> beam.Reshuffle()
