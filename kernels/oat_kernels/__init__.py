"""numba kernels, arrays to arrays.

Each is serial and releases the GIL, and a row's result never depends on the other rows. None checks its
indices: callers pass arrays that agree. `bounds` always marks segments, as `values[bounds[i]:bounds[i + 1]]`.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from oat_kernels._calibration import BODY, calibrate
from oat_kernels._cde import Field, Heads, ObservationHead, integrate
from oat_kernels._compile import Pinned, in_python
from oat_kernels._control import END, FLAGS, OTHER, fill_increments
from oat_kernels._describing import blank_trace, describe
from oat_kernels._facts import NEW_ID, Fact, fact_keys
from oat_kernels._forecast import LEAST_CHANCE, blended, forecast
from oat_kernels._forecaster import CDE, Embedding, Forecast, Forecaster, Hidden, KnownFacts, State, Term
from oat_kernels._hashing import stirred, table_of
from oat_kernels._memory import Memory
from oat_kernels._neighbours import NOBODY, Rows, Turns
from oat_kernels._pieces import index_pieces, pool_pieces
from oat_kernels._pooling import project, transform
from oat_kernels._series import cusum, look_back, smooth
from oat_kernels._sketches import BAGS, Buckets, sketch, sparse_transform
from oat_kernels._surprises import MOSTLY
from oat_kernels._trace import (
    CALL,
    LIKELY,
    STEP,
    VALUE,
    HashedWords,
    Source,
    Text,
    Trace,
    pack_call,
    pack_step,
    pack_value,
)
from oat_kernels._words import hash_words
