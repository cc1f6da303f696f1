"""The array type and the row-chunking that every numerical module shares."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Numbers in one chunk's working arrays: enough for efficient BLAS calls, few enough for the cache.
CHUNK_NUMBERS = 2**18


def row_chunks(n_rows: int, numbers_per_row: int, at_least: int = 128) -> Iterator[slice]:
    """Cut the rows into near-equal slices, so that working memory does not grow with them."""
    n_chunks = -(-n_rows // max(at_least, CHUNK_NUMBERS // max(numbers_per_row, 1)))
    for index in range(n_chunks):
        yield slice(index * n_rows // n_chunks, (index + 1) * n_rows // n_chunks)
