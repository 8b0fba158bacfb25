"""Finding faces with YuNet (Wu, Peng and Yu, 2023)."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from classifiers.media.vision import lacking_model
from classifiers.models import local_file
from curation.media.pictures import Box, shrink
from curation.media.settings import FaceSettings
from fodder_core import storage
from fodder_core.errors import FodderError

_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{head}_{stride}" for stride in _STRIDES for head in ("cls", "obj", "bbox")]
# It finds faces of about 10 to 300 pixels, so it also looks at smaller and smaller versions of a picture.
_MOST_PIXELS, _LARGEST_FACE, _STEP = 4_000_000, 300, 2
_MARGIN = 0.15
_SAME_FACE = 0.5


def find_detector(settings: FaceSettings) -> tuple[str, str]:
    """Its local file, and the hash of that."""
    try:
        FaceDetector(path := local_file(settings.model))
    except FodderError as error:
        raise lacking_model(error, "faces") from error
    return path, storage.sha256(path)


class FaceDetector:
    def __init__(self, path: str) -> None:
        import onnx
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        try:
            model = onnx.load(path, "protobuf", load_external_data=False)
            # The file states one size, but the network has only convolutions, and takes any multiple of 32.
            del model.graph.value_info[:]
            for each in (model.graph.input[0], *model.graph.output):
                each.type.tensor_type.ClearField("shape")
            self._input = model.graph.input[0].name
            self._session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
            self.find(Image.new("RGB", (32, 64)), 1)
        except Exception as error:  # Each of the two libraries has errors of its own.
            raise FodderError(f"{path} is damaged, or is no YuNet of 2023 or later.") from error

    def find(self, image: Image.Image, min_score: float) -> list[Box]:
        """With a margin, so that each box holds the whole head."""
        levels = [shrink(image, _MOST_PIXELS)]
        while min(levels[-1].size) > _LARGEST_FACE:
            levels.append(levels[-1].reduce(_STEP))
        found = [each * image.width / level.width for level in levels for each in self._detect(level, min_score)]
        return _join(np.concatenate(found))

    def _detect(self, image: Image.Image, min_score: float) -> Iterator[np.ndarray]:
        """The boxes of each stride. The network takes blue, green and red, from 0 to 255."""
        pixels = np.asarray(image, np.float32).transpose(2, 0, 1)[None, ::-1]
        pixels = np.pad(pixels, [(0, 0), (0, 0), (0, -image.height % 32), (0, -image.width % 32)])
        outputs = iter(self._session.run(_OUTPUTS, {self._input: pixels}))
        for stride, kind, presence, boxes in zip(_STRIDES, outputs, outputs, outputs, strict=False):
            cells = np.flatnonzero(np.sqrt(kind.clip(0, 1) * presence.clip(0, 1)) >= min_score)
            rows, columns = np.divmod(cells, pixels.shape[3] // stride)
            centres = (np.stack([columns, rows], 1) + boxes[0, cells, :2]) * stride
            reach = np.exp(boxes[0, cells, 2:]) * stride * (0.5 + _MARGIN)
            yield np.concatenate([centres - reach, centres + reach], 1)


def _join(boxes: np.ndarray) -> list[Box]:
    """A face is found many times. The largest box grows to hold all that overlap it by half or more."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    boxes, areas, joined = boxes[order := np.argsort(-areas, kind="stable")], areas[order], []
    while len(boxes):
        shared = (np.minimum(boxes[0, 2:], boxes[:, 2:]) - np.maximum(boxes[0, :2], boxes[:, :2])).clip(0).prod(1)
        is_same = (shared >= _SAME_FACE * areas) | (np.arange(len(boxes)) == 0)
        (left, top), (right, bottom) = boxes[is_same, :2].min(0), boxes[is_same, 2:].max(0)
        joined.append((int(left), int(top), int(right) + 1, int(bottom) + 1))
        boxes, areas = boxes[~is_same], areas[~is_same]
    return joined
