"""Devices, and the share of their peak speed that a run reaches. Needs no torch."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from training.settings import HardwareSettings

# Dense bf16 TFLOP/s by NVIDIA's data sheets. The first name that is part of the device's name applies.
_PEAK_TFLOPS = {
    "H100 NVL": 835.0, "H100 PCIe": 756.0, "H100": 989.0, "H200 NVL": 835.0, "H200": 989.0,
    "GB200": 2500.0, "B200": 2250.0, "A100": 312.0, "L40S": 362.0,
}  # fmt: skip


@dataclass(frozen=True)
class Device:
    name: str
    memory: int | None = None
    """In bytes, for a GPU."""

    @property
    def peak_flops(self) -> float | None:
        return next((tflops * 1e12 for name, tflops in _PEAK_TFLOPS.items() if name in self.name), None)


H100 = Device("NVIDIA H100 80GB HBM3", 81_559 * 2**20)


class Speed(NamedTuple):
    tokens_per_second: float
    mfu: float | None
    seconds_left: float


class Meter:
    """Times steps from the end of one to the end of the next, so that nothing between them goes uncounted."""

    def __init__(self, device: Device, hardware: HardwareSettings, ranks: int) -> None:
        peak = hardware.peak_tflops * 1e12 if hardware.peak_tflops else device.peak_flops
        self._peak = peak and peak * ranks
        self._last = time.perf_counter()
        self._seconds_per_token = 0.0
        self._steps = 0

    def lap(self, tokens: int, flops: float, tokens_left: int) -> Speed:
        before, self._last = self._last, time.perf_counter()
        seconds = self._last - before
        # The first step pays for compilation, so the second replaces it in the moving average.
        self._seconds_per_token += (seconds / tokens - self._seconds_per_token) / max(1, min(50, self._steps))
        self._steps += 1
        return Speed(
            tokens / seconds, self._peak and flops / seconds / self._peak, tokens_left * self._seconds_per_token
        )
