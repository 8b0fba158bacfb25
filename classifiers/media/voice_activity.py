"""How probable it is that somebody speaks, for every 32 ms of a recording, by Silero VAD."""

import importlib.metadata
import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import onnxruntime

from curation.media.speech.segments import FRAME, Frame
from fodder_core import storage
from fodder_core.errors import FodderError

_CONTEXT = 64
"""The model sees this many samples before each frame."""


def find_voice_model(path: str | None) -> str:
    if path is None:  # To import the package would import torch.
        package = importlib.metadata.distribution("silero-vad")
        return str(package.locate_file("silero_vad/data/silero_vad_16k_sequence.onnx"))
    local = str(storage.fetch(path))
    try:
        list(VoiceActivity(local).score([np.zeros(FRAME, np.int16)]))
    except Exception as error:  # onnxruntime's errors share no base class.
        raise FodderError(f"{path} is not Silero VAD's sequence model. Leave the setting out to use ours.") from error
    return local


class VoiceActivity:
    def __init__(self, path: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def score(self, chunks: Iterable[np.ndarray]) -> Iterator[Frame]:
        """`chunks` of 16-bit samples, all but the last of which are a whole number of frames."""
        hidden = cell = np.zeros((1, 1, 128), np.float32)
        context, numbers = np.zeros(_CONTEXT, np.int16), itertools.count()
        for chunk in chunks:
            padded = np.pad(np.concatenate([context, chunk]), (0, -len(chunk) % FRAME)) / np.float32(1 << 15)
            windows = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + FRAME)[::FRAME]
            inputs = {"input": np.ascontiguousarray(windows), "h": hidden, "c": cell}
            scores, hidden, cell = self._session.run(["speech_probs", "hn", "cn"], inputs)
            context = chunk[-_CONTEXT:]
            for at, score in enumerate(scores.ravel().tolist()):
                yield Frame(next(numbers), chunk[at * FRAME : (at + 1) * FRAME], score)
