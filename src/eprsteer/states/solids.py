"""The axes of the Platonic solids, by their number; 16 are those of an icosahedron and its dual."""

import numpy as np

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_CUBE = [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
_ICOSAHEDRON = [np.roll([0, sign, _GOLDEN_RATIO], k) for sign in (1, -1) for k in range(3)]
_DODECAHEDRON = [
    *_CUBE,
    *(np.roll([0, sign * _GOLDEN_RATIO, 1 / _GOLDEN_RATIO], k) for sign in (1, -1) for k in range(3)),
]

PLATONIC = {
    len(axes): np.array(axes) / np.linalg.norm(np.array(axes), axis=1, keepdims=True)
    for axes in (np.eye(3)[:2], np.eye(3), _CUBE, _ICOSAHEDRON, _DODECAHEDRON, _ICOSAHEDRON + _DODECAHEDRON)
}
