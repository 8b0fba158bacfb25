"""The language and the words of a segment, by Whisper (Radford et al., arXiv:2212.04356)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers

from classifiers.embedding import find_gpu
from classifiers.encoder import load_pretrained
from curation.language.codes import language_code
from curation.media.speech.audio import RATE
from curation.media.speech.transcripts import Heard, choose_language

_WINDOW, _SHORTEST_WINDOW, _STEP = 30 * RATE, 20 * RATE, RATE // 5
# Ample for scripts that take several tokens a letter. A model that repeats itself is stopped sooner on a short clip.
_TOKENS_A_SECOND, _SPARE_TOKENS, _MOST_TOKENS = 30, 20, 440


class Recognizer:
    """In float16 on a GPU and in float32 on a CPU. It takes one segment at a time, so that none affects another."""

    def __init__(self, folder: str) -> None:
        device = find_gpu() or "cpu"
        precision = torch.float32 if device == "cpu" else torch.float16
        model, self._tokenizer = load_pretrained(transformers.WhisperForConditionalGeneration, folder, dtype=precision)
        self._model = model.to(device).eval()
        self._features = transformers.WhisperFeatureExtractor.from_pretrained(folder)
        self._tokens = {_code_of(token): token for token in model.generation_config.lang_to_id}

    @torch.inference_mode()
    def hear(self, samples: np.ndarray, written_language: str | None = None) -> Heard:
        """`written_language` is that of the transcript, if there is one."""
        samples = samples / max(np.abs(samples).max(), 1e-4)  # Whisper's features depend on the volume.
        windows = [(self._encode(window), len(window)) for window in _windows(samples)]
        scores = np.average([self._identify(each) for each, _ in windows], 0, [length for _, length in windows])
        language, score = choose_language(dict(zip(self._tokens, scores.tolist(), strict=True)), written_language)
        texts, log_probabilities = zip(*(self._transcribe(*window, language) for window in windows), strict=True)
        return Heard(" ".join(texts).strip(), language, score, float(torch.cat(log_probabilities).mean()))

    def _encode(self, samples: np.ndarray) -> Any:
        features = self._features(samples, sampling_rate=RATE, return_tensors="pt").input_features
        return self._model.get_encoder()(features.to(self._model.device, self._model.dtype))

    def _identify(self, encoded: Any) -> np.ndarray:
        """The first token that Whisper writes names the language."""
        config = self._model.generation_config
        start = torch.tensor([[config.decoder_start_token_id]], device=self._model.device)
        logits = self._model(encoder_outputs=encoded, decoder_input_ids=start, use_cache=False).logits[0, 0]
        return logits[[config.lang_to_id[token] for token in self._tokens.values()]].float().softmax(0).cpu().numpy()

    def _transcribe(self, encoded: Any, length: int, language: str) -> tuple[str, torch.Tensor]:
        written = self._model.generate(
            encoder_outputs=encoded,
            language=self._tokens[language],
            task="transcribe",
            max_new_tokens=min(_MOST_TOKENS, _SPARE_TOKENS + _TOKENS_A_SECOND * length // RATE),
            return_timestamps=False,
            force_unique_generate_call=True,
            return_dict_in_generate=True,
            output_scores=True,
        )
        tokens = written.sequences[0, -len(written.scores) :]
        log_probabilities = torch.cat(written.scores).log_softmax(1).gather(1, tokens[:, None])
        return self._tokenizer.decode(tokens, skip_special_tokens=True).strip(), log_probabilities


def _code_of(token: str) -> str:
    name = token.strip("<|>")
    # ISO puts Cantonese under `zh`, which has a token of its own. Whisper's `no` is Bokmål, and its `jw` Javanese.
    return {"yue": "yue", "no": "nb", "jw": "jv"}.get(name) or language_code(name) or name


def _windows(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Whisper hears 30 seconds at once, so more is cut where it is quietest. It invents words for a scrap."""
    while len(samples) > _WINDOW:
        earliest = min(_SHORTEST_WINDOW, len(samples) // 2 - 5 * RATE)
        steps = (min(_WINDOW, len(samples) - 10 * RATE) - earliest) // _STEP
        loudness = np.square(samples[earliest : earliest + steps * _STEP]).reshape(steps, -1).sum(1)
        at = earliest + int(loudness.argmin()) * _STEP + _STEP // 2
        yield samples[:at]
        samples = samples[at:]
    yield samples
