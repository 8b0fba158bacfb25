"""How fast `fodder curate` is, as whole commands from start to finish, on WARC files of distinct real pages.

  compare   CPU time of each preset beside datatrove's FineWeb steps, with equal workers
  workers   one worker against two, by the clock: it needs two idle cores
  small     a few hundred records, where start-up is most of the time, with and without compiled kernels
  memory    all the Debian pages, with each process's memory along the way

docs/speed.md says how to get the Debian pages and datatrove. Linux only.
"""

import argparse
import json
import os
import platform
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from process_tree import Usage, measure, processor
from real_crawl import Capture, debian_pages, distinct, web_pages, write_crawl

from fodder_core.manifest import read_manifest
from fodder_core.summary import read_summary
from pipelines.engine.workspace import work_folder
from tools.data import DATA

PAGES, SMALL_PAGES, WARM_UP_PAGES = 5000, 300, 64


class Bench:
    """The crawl and the runs, in one folder."""

    def __init__(self, folder: Path, pages: list[Capture]) -> None:
        self.folder, self.pages = folder, len(pages)
        write_crawl(pages, folder / "crawl")
        write_crawl(pages[:WARM_UP_PAGES], folder / "warm-up")
        sources = ", ".join(f"{count:,} {name}" for name, count in Counter(page.source for page in pages).most_common())
        print(f"{processor()}, {os.cpu_count()} cores, Python {platform.python_version()}")
        print(f"{len(pages):,} pages, {sum(len(page.html) for page in pages) / 1e6:,.0f} MB of HTML: {sources}")

    def fodder(self, preset: str, workers: int | None, crawl: str = "crawl") -> tuple[Usage, Path]:
        command = [sys.executable, "-m", "fodder", "curate", "--config", preset]
        usage, output = self._run(f"{preset}-{workers}", command + ["--workers", str(workers)] * bool(workers), crawl)
        if crawl == "crawl" and (records := read_manifest(str(output)).counts.records) != self.pages:
            raise SystemExit(f"Fodder read {records:,} of the {self.pages:,} pages.")
        return usage, output

    def datatrove(self, options: argparse.Namespace, crawl: str = "crawl") -> tuple[Usage, dict[str, int]]:
        command = [options.datatrove, str(Path(__file__).with_name("datatrove_fineweb.py"))]
        command += ["--workers", str(options.workers)]
        if options.language_model:
            command += ["--language-model", str(options.language_model.resolve())]
        usage, output = self._run("datatrove", command, crawl)
        return usage, json.loads((output / "result.json").read_text())

    def warm_up(self, preset: str) -> None:
        """Leave out what is paid once after an install: bytecode, Numba's kernels, downloads and the cold disk."""
        self.fodder(preset, 1, "warm-up")

    def _run(self, name: str, command: list[str], crawl: str) -> tuple[Usage, Path]:
        output = self.folder / name
        # A run that found the work of the one before would do next to nothing.
        for folder in (output, work_folder(str(output))):
            shutil.rmtree(folder, ignore_errors=True)
        return measure(
            [*command, str(self.folder / crawl), "--output", str(output)], output.with_suffix(".log")
        ), output


def compare(bench: Bench, options: argparse.Namespace) -> None:
    """A shared machine's speed drifts, so each preset runs before and after datatrove, and the mean counts."""
    seconds: dict[str, list[float]] = defaultdict(list)
    kept: dict[str, int] = {}
    stages: dict[str, dict[str, float]] = {}
    for preset in options.presets:
        bench.warm_up(preset)
    for name in [*options.presets, "datatrove", *options.presets] if options.datatrove else options.presets:
        if name == "datatrove":
            bench.datatrove(options, "warm-up")
            usage, result = bench.datatrove(options)
            kept[name], note = result["kept"], f"; {result['read']:,} pages read, {result['timed_out']} timed out"
        else:
            usage, output = bench.fodder(name, options.workers)
            summary, kept[name], note = read_summary(str(output)), read_manifest(str(output)).counts.kept, ""
            stages[name] = summary["cpu"] | {"start-up and Beam": usage.cpu_seconds - sum(summary["cpu"].values())}
            if encoded := summary.get("encoded"):
                note = f"; {summary['cpu']['encoder'] / usage.cpu_seconds:.0%} in the encoder, on {encoded:,} pages"
        seconds[name].append(usage.cpu_seconds)
        print(f"{name}: {usage.cpu_seconds:.1f} CPU-seconds{note}", flush=True)

    print(f"\n{options.workers} workers{'CPU-seconds':>14}{'Pages per CPU-second':>24}{'Kept':>8}{'datatrove = 1':>15}")
    means = {name: fmean(runs) for name, runs in seconds.items()}
    for name, mean in means.items():
        ratio = f"{means['datatrove'] / mean:15.1f}" if options.datatrove else ""
        print(f"{name:10}{mean:13.1f}{bench.pages / mean:24.1f}{kept[name]:8,}{ratio}")
    print(f"\n{'CPU-ms a page':20}" + "".join(f"{preset:>10}" for preset in stages))
    for stage in dict.fromkeys(stage for each in reversed(stages.values()) for stage in each):
        print(f"{stage:20}" + "".join(f"{1000 * each.get(stage, 0) / bench.pages:10.2f}" for each in stages.values()))


def workers(bench: Bench, options: argparse.Namespace) -> None:
    bench.warm_up("fast")
    (one, first), (two, second) = (bench.fodder("fast", count) for count in (1, 2))
    if read_manifest(str(first)).shards != read_manifest(str(second)).shards:
        raise SystemExit("The outputs of one worker and of two differ.")
    _print_times({"1 worker": one, "2 workers": two})
    print(f"Two workers have {one.wall_seconds / two.wall_seconds:.2f} times the throughput of one.")


def small(bench: Bench, options: argparse.Namespace) -> None:
    bench.warm_up("fast")
    os.environ["NUMBA_CACHE_DIR"] = str(bench.folder / "no-kernels-yet")
    _print_times({name: bench.fodder("fast", None)[0] for name in ("first run", "later runs")})


def memory(bench: Bench, options: argparse.Namespace) -> None:
    bench.warm_up("fast")
    usage, output = bench.fodder("fast", options.workers)
    print(f"fast preset: {usage.cpu_seconds:.0f} CPU-seconds, {read_manifest(str(output)).counts.kept:,} kept")
    print("The most resident MB in each tenth of a process's life, the driver first:")
    for samples in usage.megabytes.values():
        if (count := len(samples)) >= 10:
            print("".join(f"{max(samples[count * n // 10 : count * (n + 1) // 10]):6}" for n in range(10)))


def _print_times(runs: dict[str, Usage]) -> None:
    print(f"\n{'fast preset':12}{'Seconds':>9}{'CPU-seconds':>13}{'Other jobs, cores':>19}")
    for name, usage in runs.items():
        print(f"{name:12}{usage.wall_seconds:9.1f}{usage.cpu_seconds:13.1f}{usage.cores_of_others:19.2f}")
    if max(usage.cores_of_others for usage in runs.values()) > (os.cpu_count() or 1) - 1.9:
        print("Two cores were not idle, so the seconds by the clock say little.")


def choose_pages(options: argparse.Namespace) -> list[Capture]:
    """All the web pages at hand come first, as they are the dearer. Debian's make up the number."""
    web = [] if options.part == "memory" else distinct(web_pages(options.data))
    if options.part == "small":
        return web[:SMALL_PAGES]
    if options.debian is None or not (debian := list(debian_pages(options.debian))):
        raise SystemExit("Name the folder of unpacked Debian packages with --debian. See docs/speed.md.")
    if options.part == "memory":
        return distinct(debian)[: options.pages] if options.pages else debian
    return distinct((web + distinct(debian))[: options.pages or PAGES])


def main() -> None:
    parts = {part.__name__: part for part in (compare, workers, small, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--debian", type=Path, help="the folder of unpacked Debian documentation packages")
    parser.add_argument("--pages", type=int, help=f"{PAGES:,} by default, and all for `memory`")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--presets", nargs="+", default=["fineweb", "fast", "llama3"])
    parser.add_argument("--datatrove", metavar="PYTHON", help="the interpreter of datatrove's environment")
    parser.add_argument("--language-model", type=Path, help="lid.176.ftz, or else datatrove downloads lid.176.bin")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the crawl, the outputs and the logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[options.part](Bench(options.keep or Path(scratch), choose_pages(options)), options)


if __name__ == "__main__":
    main()
