"""Anderson acceleration, for an iteration over many millions of numbers."""

import numpy as np


class Acceleration:
    """Blends the last few results, of `folds * width` numbers, so that the steps to them would cancel."""

    def __init__(self, folds: int, width: int, memory: int) -> None:
        # Differences from one iteration to the next. They need few digits, and are much of the memory.
        self._results = np.zeros((memory, folds * width), np.float32)
        # Steps are only compared. Their parts, added up with random signs, keep nearly the same angles.
        self._signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), folds)
        self._steps, self._last_step = np.zeros((memory, width), np.float32), np.zeros(width, np.float32)
        self._products = np.zeros((memory, memory))
        self._count = -1

    def correct(self, steps: np.ndarray) -> None:
        """Replace the steps that led to a result by what to add to that result."""
        step, memory = self._signs @ steps.reshape(len(self._signs), -1), len(self._steps)
        if self._count < 0:
            steps[:] = 0
        else:
            slot, used = self._count % memory, min(self._count + 1, memory)
            self._results[slot] += steps
            np.subtract(step, self._last_step, out=self._steps[slot])
            self._products[slot, :used] = self._products[:used, slot] = self._steps[:used] @ self._steps[slot]
            # Late differences are far smaller than early ones, so each is scaled to a length of 1.
            lengths = np.sqrt(self._products.diagonal()[:used]) + 1e-30
            cosines = self._products[:used, :used] / np.outer(lengths, lengths)
            shares = np.linalg.lstsq(cosines, self._steps[:used] @ step / lengths, rcond=1e-6)[0] / lengths
            np.matmul(-shares.astype(np.float32), self._results[:used], out=steps)
            # The next difference of results is this correction plus the next steps.
            self._results[(slot + 1) % memory] = steps
        self._count, self._last_step = self._count + 1, step
