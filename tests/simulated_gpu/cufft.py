"""`cupy.cuda.cufft`, with the signatures of CuPy 12.3."""

import numpy as np

from tests.simulated_gpu import cuda
from tests.simulated_gpu.memory import Work

CUFFT_C2C, CUFFT_FORWARD = 0x29, -1
# An FFT takes this long besides its traffic, so that the tests' small one can be timed.
FIXED_CYCLES = 200_000


def getVersion():
    return 11206


class PlanNd:
    def __init__(
        self, shape, inembed, istride, idist, onembed, ostride, odist, fft_type, batch, order,
        last_axis, last_size,
    ):  # fmt: skip
        layout = (inembed, istride, onembed, ostride, fft_type, batch, order)
        if layout != (shape, 1, shape, 1, CUFFT_C2C, 1, "C"):
            raise NotImplementedError("the fake has only one contiguous complex array")
        self._shape = shape

    def fft(self, a, out, direction):
        machine = cuda.machine
        if direction != CUFFT_FORWARD:
            raise NotImplementedError("the fake has only the forward transform")

        def make():
            size = 8 * int(np.prod(self._shape))
            spans = [machine.memory.span(each.data.ptr, size) for each in (a, out)]
            source, target = (span.view("c8").reshape(self._shape) for span in spans)
            cycles = FIXED_CYCLES / machine.hardware.behaviour.share("cufft")
            answer = lambda: [(target, np.fft.fftn(source))]  # noqa: E731
            return Work("cufft", spans[:1], spans[1], answer, cycles=cycles)

        work = machine.work(("cufft", a.data.ptr, out.data.ptr), make)
        machine.device.launch(cuda.queue_of(), [work])
