"""`fodder generate`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fodder.cli import quantize
from fodder.cli.running import show_progress
from fodder.cli.terminal import console, error_console, printable, warn
from fodder_core.errors import FodderError

if TYPE_CHECKING:
    from training.inference.settings import Sampling
    from training.inference.writer import Writer

app = typer.Typer()

_FAULTS_SHOWN = 5


@app.command()
def generate(
    model: Annotated[str, typer.Argument(help="A run, a checkpoint, or a Hugging Face Llama folder or hub name.")],
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Text to continue, or a message to answer.")
    ] = None,
    source: Annotated[str | None, typer.Option("--input", metavar="FILE", help="Rows with prompt or messages.")] = None,
    output: Annotated[
        str | None, typer.Option(metavar="FILE", help="The same rows as JSON Lines, with completion added.")
    ] = None,
    max_tokens: Annotated[int, typer.Option(metavar="N", min=1, help="The most tokens in a reply.")] = 256,
    temperature: Annotated[float, typer.Option(metavar="T", min=0, help="0 takes the likeliest token.")] = 0.0,
    top_p: Annotated[
        float, typer.Option(metavar="P", help="Draw among the likeliest tokens that hold this much probability.")
    ] = 1.0,
    samples: Annotated[int, typer.Option(metavar="K", min=1, help="Replies to each prompt.")] = 1,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same draws.")] = 0,
    stop: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="End a reply before this text.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Continue the text, even if the model is a chat model.")] = False,
    batch_size: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Replies at a time. By default 128, or 256 on a GPU.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "auto",
    precision: Annotated[Literal["auto", "bf16", "fp32"], typer.Option(help="auto is bf16 on a GPU.")] = "auto",
    tensor_parallel: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Ranks that split each layer. By default, a machine's.")
    ] = None,
    micro_batches: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Parts of a batch in a pipeline. By default, one a stage.")
    ] = None,
) -> None:
    """Have a model continue a text or answer a message, or do so for every row of a file.

    To split the model over several GPUs, start it with `torchrun ... -m fodder generate`.
    """
    from fodder_core.settings import build_settings
    from training.inference.settings import Sampling
    from training.settings import HardwareSettings

    if (prompt is None) == (source is None) or (source is None) != (output is None):
        raise FodderError("Give either --prompt TEXT, or --input FILE and --output FILE.")
    if not temperature and (samples > 1 or top_p < 1):
        raise FodderError("--samples and --top-p need random draws. Add a temperature, such as --temperature 0.8.")
    hardware = build_settings(HardwareSettings, {"device": device})
    chosen = {"max_tokens": max_tokens, "temperature": temperature, "top_p": top_p, "samples": samples, "seed": seed}
    sampling = build_settings(Sampling, chosen | {"stop": stop or ()})

    from training.inference.files import check_files
    from training.inference.ranks import open_writer

    rows = check_files(source, output) if source is not None and output is not None else 0
    with open_writer(model, hardware.device, precision, tensor_parallel, micro_batches) as writer:
        if writer and source is not None and output is not None:
            _complete_file(writer, source, output, rows, sampling, raw, batch_size)
        elif writer:
            _print_replies(writer, prompt or "", sampling, raw, batch_size)


def _print_replies(writer: "Writer", prompt: str, sampling: "Sampling", raw: bool, batch_size: int | None) -> None:
    [replies] = writer.write([writer.request(prompt, sampling, raw=raw)], batch_size)
    for number, reply in enumerate(replies, 1):
        if len(replies) > 1:
            console.print(f"--- Sample {number} ---", style="bold")
        # Not through the console, which would turn tabs into spaces.
        print(printable(reply.text))
    _note_cut_short(sum(reply.finish_reason == "length" for reply in replies))


def _complete_file(
    writer: "Writer", source: str, output: str, rows: int, sampling: "Sampling", raw: bool, batch_size: int | None
) -> None:
    from training.inference.files import complete_file

    with show_progress() as watcher:
        watcher("Generate", 0, rows)
        outcome = complete_file(
            writer, source, output, sampling, raw, batch_size, lambda done: watcher("Generate", done, rows)
        )
    for fault in outcome.faults[:_FAULTS_SHOWN]:
        warn(fault)
    if outcome.faults:
        warn(f'Rows without a completion: {len(outcome.faults):,}. Their "error" says why.')
    _note_cut_short(outcome.cut_short)
    resumed = f", {outcome.resumed:,} of them from the interrupted run" if outcome.resumed else ""
    console.print(printable(f"Rows written to {output}: {outcome.rows:,}{resumed}."))


def _note_cut_short(replies: int) -> None:
    if replies:
        error_console.print(f"Replies that reached --max-tokens or the context's end: {replies:,}.", style="dim")


app.add_typer(quantize.app)
