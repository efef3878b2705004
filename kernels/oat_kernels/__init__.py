"""numba kernels, arrays to arrays.

Each is serial and releases the GIL, and a row's result never depends on the other rows. None checks its
indices: callers pass arrays that agree. `bounds` always marks segments, as `values[bounds[i]:bounds[i + 1]]`.
"""

from oat_kernels._cde import Field, Heads, integrate, predict
from oat_kernels._counting import FIRST_ONLY, common_marks, count_earlier, count_segments, look_up, mark_earlier
from oat_kernels._keys import highest_by, means_at, stirred
from oat_kernels._pieces import index_pieces, pool_pieces
from oat_kernels._pooling import project, transform
from oat_kernels._series import cusum, look_back, smooth
from oat_kernels._sketches import sketch, sparse_transform
from oat_kernels._sparse import Rows, products_above, products_at, top_products
from oat_kernels._words import hash_words

__all__ = [
    "FIRST_ONLY",
    "Field",
    "Heads",
    "Rows",
    "common_marks",
    "count_earlier",
    "count_segments",
    "cusum",
    "hash_words",
    "highest_by",
    "index_pieces",
    "integrate",
    "look_back",
    "look_up",
    "mark_earlier",
    "means_at",
    "pool_pieces",
    "predict",
    "products_above",
    "products_at",
    "project",
    "sketch",
    "smooth",
    "sparse_transform",
    "stirred",
    "top_products",
    "transform",
]
