"""The normal distribution, as the TrueSkill models need it."""

import math

from laddermill.base.compiling import inlined

_ROOT_2 = math.sqrt(2)
# Below this the cumulative distribution is about to underflow, and a series takes over.
_FAR_TAIL = -30.0
_NARROWEST_MARGIN = 1e-3


@inlined
def cdf(x: float) -> float:
    return 0.5 * math.erfc(x * (-1 / _ROOT_2))


@inlined
def pdf(x: float) -> float:
    return math.exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))


@inlined
def half_width(probability: float) -> float:
    """How far on both sides of zero the interval of this probability reaches, by Newton's method."""
    x, step = 0.0, 1.0
    while step > 1e-8:
        step = (probability - math.erf(x / _ROOT_2)) / (2 * pdf(x))
        x += step
    return x


@inlined
def evidence_on_gap(mean: float, variance: float, margin: float, is_draw: bool) -> tuple[float, float]:
    """What it tells of a normal gap that it was above `margin` or, in a draw, within it.

    The answer is the normal factor that gives the same mean and variance: its precision, and that times its
    mean. `v` and `w` are those of Herbrich, Minka and Graepel.
    """
    per_deviation = 1 / math.sqrt(variance)
    lead, margin = mean * per_deviation, margin * per_deviation
    margin = max(margin, _NARROWEST_MARGIN) if is_draw else margin
    x = margin - abs(lead) if is_draw else lead - margin
    if x < _FAR_TAIL:
        v, w = -x - 1 / x + 2 / x**3, 1 - 1 / x**2
    elif is_draw:
        far = x - 2 * margin
        chance = cdf(x) - cdf(far)
        v = (pdf(x) - pdf(far)) / chance
        w = v * v + (x * pdf(x) - far * pdf(far)) / chance
    else:
        v = pdf(x) / cdf(x)
        w = v * (v + x)
    v = -v if is_draw and lead > 0 else v
    gain = per_deviation / max(1 - w, 1e-12)
    precision = w * gain * per_deviation
    return precision, precision * mean + v * gain


@inlined
def margin_slope(mean: float, variance: float, margin: float, is_draw: bool) -> float:
    """How a wider margin changes a gap's log likelihood: the fall for a win, and the rise times the margin
    for a draw. The likeliest margin is the sum of the second over the sum of the first.
    """
    per_deviation = 1 / math.sqrt(variance)
    lead, margin = mean * per_deviation, margin * per_deviation
    if not is_draw:
        x = max(lead - margin, _FAR_TAIL)
        return pdf(x) / cdf(x) * per_deviation
    margin = max(margin, _NARROWEST_MARGIN)
    x = max(margin - abs(lead), _FAR_TAIL)
    return margin * (pdf(x) + pdf(x - 2 * margin)) / (cdf(x) - cdf(x - 2 * margin))
