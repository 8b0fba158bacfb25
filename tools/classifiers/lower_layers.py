"""The output of an encoder's frozen lower layers. It is most of the cost of training, so each text pays it once."""

import hashlib
from pathlib import Path

import numpy as np
import torch

from classifiers.encoder import default_device
from classifiers.fitting.encoder_fit import Plan, new_encoder
from fodder_core import storage


class LowerLayers:
    """The lowest `layers` of the encoder in `folder`, whose results are kept in `work`, one file a text."""

    def __init__(self, folder: str, layers: int, work: Path) -> None:
        self._model = new_encoder(folder, {}, Plan("heads", max_tokens=512, layers=layers), default_device())
        self._work = work / f"{Path(folder).name}-{layers}"

    @torch.inference_mode()
    def states(self, text: str, max_tokens: int) -> np.ndarray:
        """One vector for each of the text's first tokens."""
        self._model.max_tokens = max_tokens
        ids = self._model.tokenize([text])
        file = self._work / f"{hashlib.sha256(str(ids).encode()).hexdigest()[:24]}.npy"
        if not file.exists():
            states = self._model.network.get_submodule("encoder")(self._model.pad(ids)[0]).last_hidden_state
            with storage.publish(str(file)) as output:
                np.save(output, states[0].half().cpu().numpy())
        return np.load(file)
