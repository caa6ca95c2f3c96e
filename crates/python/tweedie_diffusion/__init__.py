"""Exact, fast closed-form diffusion denoisers, and the means to compare them with any network.

>>> import tweedie_diffusion as td
>>> data = td.load("fashion_mnist_2k")
>>> samples = td.sample(td.fit("wiener", data), num_samples=4)
>>> td.score(samples, data)["memorized_fraction"]
0.0

Values are in *model units*, in which pixels run from -1 to 1.
"""

from . import _native
from ._conformance import check
from ._dataset import Dataset, load
from ._model import Model, fit, wrap
from ._runs import Run, run
from ._samples import sample, score

__all__ = ["Dataset", "Model", "Run", "check", "fit", "load", "run", "sample", "score", "wrap"]
__version__: str = _native.VERSION
