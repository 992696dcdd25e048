"""Names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Complexes = NDArray[np.complexfloating[Any, Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
