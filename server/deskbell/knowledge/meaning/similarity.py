"""Arithmetic on vectors, which are stored and sent as one signed byte for each dimension."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def packed(vector: NDArray[np.float32]) -> bytes:
    return bytes(np.round(vector * 127 / abs(vector).max()).astype(np.int8))


class Matrix:
    """Vectors to compare others with. einsum works on the bytes as they are, and starts no BLAS threads."""

    def __init__(self, vectors: Sequence[bytes]) -> None:
        self._rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)
        self._lengths = np.sqrt(np.einsum("ij,ij->i", self._rows, self._rows, dtype=np.float32))

    def cosines(self, vector: bytes) -> NDArray[np.float32]:
        other = np.frombuffer(vector, np.int8).astype(np.float32)
        products: NDArray[np.float32] = np.einsum("ij,j->i", self._rows, other)
        products /= self._lengths * np.sqrt((other * other).sum())
        return products
