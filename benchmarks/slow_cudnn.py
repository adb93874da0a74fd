"""A pytest plugin that holds cuDNN to its plainest algorithm, as a bad heuristic would.

    pytest-tops run -k cudnn --tops-baseline=baseline.json --tops-update
    PYTHONPATH=benchmarks pytest-tops run -k cudnn --tops-baseline=baseline.json -p slow_cudnn

Later rounds get the same command line, so they load it too. A layer for which cuDNN has nothing
faster stays green.
"""

import pytest

from pytest_tops.kernels import cudnn

# IMPLICIT_GEMM, or ALGO_0 if transposed, without tensor cores. It supports every layer.
SLOW = cudnn.Algorithm(0, cudnn.FMA_MATH)


def pytest_configure(config):
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    patch.setattr(cudnn.Plan, "ranked_algorithms", lambda plan: [SLOW])
