"""A device's rated figures, which do not depend on the current state of a board."""

from __future__ import annotations

from dataclasses import dataclass

DTYPES = ("fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "fp4", "int8", "int4")
CAPABILITY_OF_CHIP = {
    "tegra210": (5, 3),
    "tegra186": (6, 2),
    "tegra194": (7, 2),
    "tegra234": (8, 7),
    "tegra264": (11, 0),
}
TEGRA_CAPABILITIES = tuple(CAPABILITY_OF_CHIP.values())
# Hopper runs an SM whose tensor cores are busy up to a ninth below the clock that NVML reports.
TENSOR_CLOCK_SHARES = {(9, 0): 8 / 9}


@dataclass(frozen=True)
class Device:
    """A Jetson profile in its top power mode, a discrete GPU, or the host's processor."""

    name: str
    module: str
    families: tuple[str, ...]  # The narrowest family comes first.
    title: str
    kind: str  # "jetson", "gpu" or "cpu"
    compute_capability: tuple[int, int] | None
    sms: int  # On a cpu, this counts cores.
    clock_hz: float | None
    bytes_per_second: float | None
    source: str
    parts: tuple[str, ...] = ()
    # Cards of one compute capability differ: "full", "geforce", "half", "quarter" or "none".
    tensor_rate: str = "full"
    # Each (unit, dtype, dense operations per clock) overrides the compute capability's figure.
    own_rates: tuple[tuple[str, str, int], ...] = ()
    advertised_tops: float | None = None
    dla_tops: float | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that matches the device, most specific first."""
        widest = "cpu" if self.kind == "cpu" else "gpu"
        return tuple(dict.fromkeys((self.name, self.module, *self.families, widest)))


def lowest_usual_clock_hz(device: Device) -> float | None:
    """Returns the lowest clock that an SM shows while the device is at its rated clock."""
    share = TENSOR_CLOCK_SHARES.get(device.compute_capability or (0, 0), 1)
    return device.clock_hz and share * device.clock_hz


def advertised_note(device: Device) -> str | None:
    """Explains why the advertised TOPS are above the GPU's peak, if they are."""
    if device.advertised_tops is None or device.dla_tops is None:
        return None
    return (
        f"The advertised {device.advertised_tops:g} TOPS include {device.dla_tops:g} from the "
        "deep learning accelerators (DLAs), which CUDA kernels cannot use."
    )
