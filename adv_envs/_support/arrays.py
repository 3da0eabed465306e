"""Array type names, and arrays that grow."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
# A structured array and one of its rows. Kernels read their fields as attributes, which only Numba allows.
Records = Any
Record = Any
# A kernel may be given a record that begins with the fields it reads. Numba allows that, and warns as it compiles.
warnings.filterwarnings("ignore", r"(?s).*Record\(.* has been considered a subtype of Record\(")


def grown(array: NDArray[Any], size: int, axis: int = 0) -> NDArray[Any]:
    """Return `array` if it has `size` entries along `axis`, or else a larger copy padded with zeros."""
    if array.shape[axis] >= size:
        return array
    shape = list(array.shape)
    shape[axis] = max(size, shape[axis] * 3 // 2)
    larger = np.zeros(shape, array.dtype)
    larger[tuple(slice(n) for n in array.shape)] = array
    return larger


def copy_rows(source: NDArray[Any], rows: IntArray, target: NDArray[Any], target_rows: IntArray) -> None:
    """Copy some rows between arrays of two or more axes, of which either may have spare columns."""
    source, target = source.view(np.uint8), target.view(np.uint8)  # Records would copy field by field.
    common: Any = [slice(min(sizes)) for sizes in zip(source.shape[1:], target.shape[1:], strict=True)]
    target[(target_rows, *common)] = source[(rows, *common)]
