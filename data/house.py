import laddermill


@laddermill.system("house", initial=1200.0, k=24.0, search={"k": (8, 64)})
def house(me, them, match, settings):
    """Elo in whole points, with a bonus for a winning streak."""
    expected = 1 / (1 + 10 ** ((them.rating - me.rating) / 400))
    me.memory = me.memory + 1 if match.score == 1 else 0
    return me.rating + round(settings.k * (match.score - expected)) + (5 if me.memory >= 3 else 0)
