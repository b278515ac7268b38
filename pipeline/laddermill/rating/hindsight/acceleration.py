"""Anderson's acceleration, for an iteration that creeps toward its fixed point."""

import numpy as np


class Acceleration:
    """Blends the last few results so that the steps that led to them would cancel."""

    def __init__(self, size: int, memory: int) -> None:
        # Differences from one iteration to the next. They need few digits, and are most of the memory.
        self._results, self._steps = np.zeros((2, memory, size), np.float32)
        self._products = np.zeros((memory, memory))
        self._last_step, self._last_correction = np.zeros((2, size), np.float32)
        self._count = -1

    def correction(self, step: np.ndarray) -> np.ndarray:
        """What to add to a result that lies `step` away from where its iteration began."""
        step, memory = step.astype(np.float32), len(self._steps)
        if self._count >= 0:
            slot, used = self._count % memory, min(self._count + 1, memory)
            np.add(self._last_correction, step, out=self._results[slot])
            np.subtract(step, self._last_step, out=self._steps[slot])
            self._products[slot, :used] = self._products[:used, slot] = self._steps[:used] @ self._steps[slot]
            # Late differences are far smaller than early ones, so each is scaled to a length of 1.
            lengths = np.sqrt(self._products.diagonal()[:used]) + 1e-30
            cosines = self._products[:used, :used] / np.outer(lengths, lengths)
            shares = np.linalg.lstsq(cosines, self._steps[:used] @ step / lengths, rcond=1e-6)[0] / lengths
            self._last_correction = -shares.astype(np.float32) @ self._results[:used]
        self._count, self._last_step = self._count + 1, step
        return self._last_correction
