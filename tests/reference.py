"""The rating rules in plain Python, written from docs/rules.md and sharing no code with the product."""

import datetime as dt
import math
from dataclasses import dataclass, replace

import trueskill
from openskill.models import PlackettLuce

Q = math.log(10) / 400
# How far kalman's ratings may be off after many fields, since it reads performances from a curve.
OF_A_CURVE = 0.5


@dataclass
class Player:
    rating: float
    deviation: float | None
    volatility: float | None = None
    peak_rating: float = 0.0
    games: int = 0
    wins: int = 0
    draws: int = 0
    losses: int = 0
    disconnects: int = 0
    bombs: int = 0
    last_played: dt.datetime | None = None
    advantage: float = 0.0
    share: float = 1.0


def expectation(difference):
    return 1 / (1 + 10 ** max(-15, min(15, -difference / 400)))


def g(deviation):
    return 1 / math.sqrt(1 + 3 * (Q * deviation / math.pi) ** 2)


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def weighted(pairs):
    """The mean of (value, share) pairs."""
    pairs = list(pairs)
    return sum(value * share for value, share in pairs) / sum(share for _, share in pairs)


def strength(team):
    return weighted((p.rating + p.advantage, p.share) for p in team)


def opponents_of(sides, places, side):
    """Each with the side's score against them, and their own team."""
    return [
        (other, 1 if places[side] < place else 0.5 if places[side] == place else 0, team)
        for number, (team, place) in enumerate(zip(sides, places, strict=True))
        if number != side
        for other in team
    ]


ROUNDINGS = {
    "none": lambda x: x,
    "nearest": lambda x: math.copysign(math.floor(abs(x) + 0.5), x),
    "half_up": lambda x: math.floor(x + 0.5),
    "down": math.floor,
    "toward_zero": math.trunc,
}


def glicko_sums(x, opponents):
    """`opponents` are (rating, deviation, my score, share)."""
    terms = [(g(rd), expectation(g(rd) * (x - other)), s, h) for other, rd, s, h in opponents]
    return (
        weighted((w * w * e * (1 - e), h) for w, e, _, h in terms),
        weighted((w * (s - e), h) for w, e, s, h in terms),
    )


def glicko_update(x, deviation, opponents, weight):
    information, surprise = (weight * each for each in glicko_sums(x, opponents))
    precision = 1 / deviation**2 + Q * Q * information
    return x + Q / precision * surprise, math.sqrt(1 / precision)


def glicko2_volatility(me, information, surprise, tau):
    """By bisection, where the product uses the paper's Illinois method."""
    phi, v, a = me.deviation * Q, 1 / information, math.log(me.volatility**2)

    def f(x):
        grown = math.exp(x)
        return (
            grown * ((v * surprise) ** 2 - phi**2 - v - grown) / (2 * (phi**2 + v + grown) ** 2)
            - (x - a) / tau**2
        )

    low, high = a - 2, a + 2
    for _ in range(60):
        low, high = ((low + high) / 2, high) if f((low + high) / 2) > 0 else (low, (low + high) / 2)
    return math.exp(low / 2)


def finishers_match(match):
    """The match of their own that the sides with no leaver have, where someone left."""
    kept = [number for number, side in enumerate(match.sides) if not match.leavers & set(side)]
    if not match.leavers or len(kept) < 2 or not all(match.places[number] for number in kept):
        return None
    sides, places, scores = (
        values and tuple(values[number] for number in kept)
        for values in (match.sides, match.places, match.scores)
    )
    return replace(match, sides=sides, places=places, scores=scores, leavers=frozenset())


def in_a_field(teams, places, side, me, weight, noise=160):
    """kalman's rating and deviation after a match of many sides, with the performance found by bisection."""
    means = list(map(strength, teams))
    spreads = [math.sqrt(weighted((p.deviation**2, p.share) for p in team) + noise**2) for team in teams]
    beaten = sum((place > places[side]) + (place == places[side]) / 2 for place in places)
    low, high = -1e4, 1e4
    while high - low > 1e-9:
        x = (low + high) / 2
        beats = sum(1 / (1 + math.exp(-1.702 * (x - m) / s)) for m, s in zip(means, spreads, strict=True))
        low, high = (x, high) if beats < beaten else (low, x)
    miss, variance = low - means[side], me.deviation**2
    gain = variance / (variance + noise**2 * (20 + (miss / spreads[side]) ** 2) / 21 / weight)
    grown = variance * (1 - gain) + 100 * min(weight, 1) * (1 + 100 / (me.games + 1) ** 2)
    return me.rating + gain * miss, math.sqrt(min(grown, variance))


class Reference:
    def __init__(self, settings):
        self.system = settings.get("system", "portal-glicko")
        self.rating = settings.get("rating", {})
        is_portal = self.system == "portal-glicko"
        self.unfinished = settings.get("unfinished", "finishers" if is_portal else "result")
        self.decay = {"enabled": is_portal, "period_days": 30, "factor": 0.9, **settings.get("decay", {})}
        self.bombs = {"enabled": is_portal, "threshold": 20, **settings.get("bombs", {})}
        self.teammates_loss = settings.get("teammates_loss", 1)
        self.seasons = settings.get("seasons", {})
        self.scale = self.rating.get("scale", 10000)
        self.centre = {"portal-glicko": self.scale / 2, "openskill": 25, "trueskill": 25}.get(
            self.system, 1500
        )
        deviations = {"portal-glicko": 150, "glicko": 350, "glicko2": 350, "kalman": 200}
        self.deviation = 25 / 3 if self.centre == 25 else deviations.get(self.system)
        self.deviation = self.rating.get("max_deviation", self.deviation)
        self.players = {}
        self.predictions = {}
        # Under kalman, for each pool: the mean squared miss, and the weight of the matches behind it.
        self.scales, self.pool, self.scale_now = {}, None, (0, 0)

    def newcomer(self, rating=None):
        rating = self.centre if rating is None else rating
        return Player(rating, self.deviation, 0.06 if self.system == "glicko2" else None, rating)

    def season(self, time):
        return time.year - (f"{time:%m-%d}" < self.seasons["yearly"])

    def seen(self, player, time):
        player = replace(player)
        if player.last_played is None:
            return player
        idle = (time - player.last_played) / dt.timedelta(days=1)
        if self.decay["enabled"] and player.rating > self.centre:
            periods = math.floor(idle / self.decay["period_days"])
            player.rating = self.centre + (player.rating - self.centre) * self.decay["factor"] ** periods
        if self.seasons and self.season(player.last_played) < self.season(time):
            toward = self.seasons.get("toward", self.centre)
            player.rating = toward + (player.rating - toward) * self.seasons["carry"]
        if self.system in ("portal-glicko", "glicko", "kalman", "openskill", "trueskill"):
            rate = 0 if self.centre == 25 else 25 if self.system == "kalman" else 63.2
            rate = self.rating.get("variance_per_day", rate)
            days = math.floor(idle) if self.rating.get("whole_days") else idle
            grown = min(self.deviation, math.sqrt(player.deviation**2 + rate * days))
            player.deviation = max(player.deviation, grown)
        if self.system == "glicko2":
            phi_squared = (player.deviation * Q) ** 2 + player.volatility**2 * idle * 0.21436
            player.deviation = min(self.deviation, math.sqrt(phi_squared) / Q)
        return player

    def updated(self, sides, places, side, index, margin=None, weight=1, penalty=False):
        """One player's rating, deviation and volatility after a match."""
        me = sides[side][index]
        if weight * me.share == 0:
            return me.rating, me.deviation, me.volatility
        # The `trueskill` package takes the shares itself.
        weight *= 1 if self.system == "trueskill" else me.share
        if self.system == "kalman":
            return self.kalman(sides, places, side, index, margin, weight, penalty)
        if self.system == "elo":
            change = weight * self.elo_change(sides, places, side, me, margin)
            score = weighted((s, o.share) for o, s, _ in opponents_of(sides, places, side))
            return self.limited(me.rating, change, score), None, None
        rating, deviation, volatility = self.formula(sides, places, side, index, margin, weight, penalty)
        if "glicko" in self.system:
            rating = self.limited(me.rating, rating - me.rating)
            deviation = max(deviation, self.rating.get("min_deviation", 0))
        if "glicko" not in self.system:
            rating = me.rating + weight * (rating - me.rating)
        if self.centre == 25:
            gain = deviation**-2 - me.deviation**-2
            deviation = (me.deviation**-2 + gain * (weight if gain > 0 else min(weight, 1))) ** -0.5
        return rating, deviation, volatility

    def limited(self, rating, change, score=0.5):
        """The last four steps of the house rules."""
        most, least = self.rating.get("max_change", math.inf), self.rating.get("min_change", 0)
        change = max(-most, min(most, change))
        change = max(change, least) if score == 1 else min(change, -least) if score == 0 else change
        rating += ROUNDINGS[self.rating.get("round", "none")](change)
        return max(self.rating.get("floor", -math.inf), min(self.rating.get("ceiling", math.inf), rating))

    def k(self, me):
        values = {"games_below": me.games, "rating_below": me.rating, "peak_below": me.peak_rating}
        for row in self.rating.get("k_rules", []):
            if all(value < row.get(name, math.inf) for name, value in values.items()):
                return row["k"]
        return self.rating.get("k", 32)

    def chance(self, me, team, other, others):
        """The expected score of one player against another."""
        if self.system == "kalman":
            variance = sum(weighted((p.deviation**2, p.share) for p in each) for each in (team, others))
            return expectation(g(math.sqrt(variance)) * (strength(team) - strength(others)))
        if self.centre == 25:
            lead = sum(p.share * p.rating for p in team) - sum(p.share * p.rating for p in others)
            noises = 2 if self.system == "openskill" else sum(p.share**2 for p in team + others)
            variance = noises * (25 / 6) ** 2 + sum((p.share * p.deviation) ** 2 for p in team + others)
            return 0.5 + math.erf(lead / math.sqrt(2 * variance)) / 2
        if self.rating.get("teams") == "mean":
            lead = strength(team) - strength(others)
        else:
            lead = strength([replace(me, share=1)]) - strength([replace(other, share=1)])
        if self.system == "portal-glicko":
            lead *= 1500 / self.centre
        if "glicko" in self.system:
            lead *= g(math.hypot(me.deviation, other.deviation))
        gap = self.rating.get("max_gap", math.inf)
        return expectation(max(-gap, min(gap, lead)) * 400 / self.rating.get("divisor", 400))

    def expected(self, sides, side, me):
        opponents = opponents_of(sides, range(len(sides)), side)
        return weighted((self.chance(me, sides[side], o, team), o.share) for o, _, team in opponents)

    def elo_change(self, sides, places, side, me, margin):
        multiplier = 1
        if self.rating.get("margin") and margin is not None:
            a, b = map(strength, sides)
            lead = a - b if places[0] < places[1] else b - a
            multiplier = math.log(max(abs(margin), 1) + 1) * 2.2 / max(0.2, 2.2 + 0.001 * lead)
            multiplier = 2.2 * math.log(2) if places[0] == places[1] else multiplier
        score = weighted((s, o.share) for o, s, _ in opponents_of(sides, places, side))
        return self.k(me) * multiplier * (score - self.expected(sides, side, me))

    def pulled(self, sides):
        def start(player, own):
            if player.games or player.rating != 1500 or not self.rating.get("newcomer_pull"):
                return player
            others = weighted((p.rating, p.share) for n, team in enumerate(sides) if n != own for p in team)
            return replace(player, rating=1500 + self.rating["newcomer_pull"] * (others - 1500))

        return [[start(player, own) for player in team] for own, team in enumerate(sides)]

    def learned(self, sides, margin, weight):
        """The pool's scale once this match is counted."""
        a, b = map(strength, self.pulled(sides))
        square, heard = self.scales.get(self.pool, (0, 0))
        miss = math.copysign(abs(margin) ** 0.9, margin) - (a - b) * math.sqrt(square * min(heard, 1)) / 290
        weight, memory = weight * (1 if margin else min(heard, 1)), min(heard, 199)
        if not weight:
            return square, heard
        return (memory * square + weight * miss**2) / (memory + weight), memory + weight

    def kalman(self, sides, places, side, index, margin, weight, penalty):
        teams = sides if penalty else self.pulled(sides)
        me = teams[side][index]
        if len(teams) > 2:
            rating, deviation = in_a_field(teams, places, side, me, weight)
        elif margin is None:
            rating, deviation, _ = self.formula(teams, places, side, index, margin, weight, penalty)
        else:
            own, other = strength(teams[side]), strength(teams[1 - side])
            won = (places[side] < places[1 - side]) - (places[side] > places[1 - side])
            square, _ = self.scale_now
            unit = self.rating.get("unit") or (290 / math.sqrt(square) if square else 0)
            z = unit * math.copysign(abs(margin) ** 0.9, margin) * (1 - 2 * side) + 30 * won
            information = weight / (weighted((p.deviation**2, p.share) for p in teams[1 - side]) + 290**2)
            deviation = (me.deviation**-2 + information) ** -0.5
            rating = me.rating + deviation**2 * information * (z - (own - other))
        return rating + self.rating.get("growth", 0) * 100 / (100.5 + me.games) ** 2, deviation, None

    def formula(self, sides, places, side, index, margin, weight, penalty):
        me, as_printed = sides[side][index], self.rating.get("as_printed")
        opponents = [(other, s) for other, s, _ in opponents_of(sides, places, side)]
        m = sum(o.share for o, _ in opponents)
        if self.system == "portal-glicko":
            c = self.centre
            inward, outward = (self.scale, 3000) if as_printed else (c, 1500)
            rivals = [(1500 + 1500 * (o.rating - c) / inward, o.deviation, s, o.share) for o, s in opponents]
            x, deviation = glicko_update(1500 + 1500 * (me.rating - c) / inward, me.deviation, rivals, weight)
            return min(self.scale, max(0, c + c * (x - 1500) / outward)), deviation, None
        if self.system in ("glicko", "glicko2", "kalman"):
            rivals = [(o.rating + o.advantage - me.advantage, o.deviation, s, o.share) for o, s in opponents]
            volatility = None
            if self.system == "glicko2":
                sums = (weight * each for each in glicko_sums(me.rating, rivals))
                volatility = min(0.1, glicko2_volatility(me, *sums, 0.75))
            return *glicko_update(me.rating, me.deviation, rivals, weight), volatility
        if self.system == "trueskill":
            teams = [[trueskill.Rating(p.rating, p.deviation) for p in team] for team in sides]
            sizes = [sum(p.share for p in team) for team in sides]
            scales = [mean(sizes) / size if self.rating.get("average_teams") else 1 for size in sizes]
            shares = [[p.share * scale for p in team] for team, scale in zip(sides, scales, strict=True)]
            after = trueskill.TrueSkill().rate(teams, list(places), shares)[side][index]
            return after.mu, after.sigma, None
        if self.system == "openskill":
            model = PlackettLuce()
            teams = [[model.rating(p.rating, p.deviation) for p in team] for team in sides]
            if any(p.share != 1 for team in sides for p in team):
                return self.openskill_by_shares(sides, places, side, me)
            after = model.rate(teams, ranks=list(places))[side][index]
            return after.mu, after.sigma, None
        scored = sum(s * o.share for o, s in opponents)
        expected = sum(expectation(me.rating - o.rating) * o.share for o, _ in opponents)
        n = max(me.games, 9) if penalty else me.games
        if n <= 8:
            average, margin = weighted((o.rating, o.share) for o, _ in opponents), 2 * scored / m - 1
            return (n * me.rating + m * average + 400 * margin) / (n + m), None, None
        effective = (
            50
            if me.rating > 2200 and not as_printed
            else 50 / math.sqrt(1 + (2200 - me.rating) ** 2 / 100000)
        )
        k = 800 / (min(effective, n) + m)
        if as_printed:
            return me.rating + k * (scored / m - expected), None, None
        return me.rating + min(80, k) * (scored - expected), None, None

    def openskill_by_shares(self, sides, places, side, me):
        """The package rates each side as one player, and a member takes the part that their variance has."""
        tau, model = 25 / 300, PlackettLuce(tau=0)
        variances = [sum(p.share**2 * (p.deviation**2 + tau**2) for p in team) for team in sides]
        sums = [sum(p.share * p.rating for p in team) for team in sides]
        teams = [
            [model.rating(mu, math.sqrt(variance))] for mu, variance in zip(sums, variances, strict=True)
        ]
        after, own = model.rate(teams, ranks=list(places))[side][0], me.deviation**2 + tau**2
        part = own / variances[side]
        shrink = max(1 - part * (1 - after.sigma**2 / variances[side]), 0.0001)
        return me.rating + part * (after.mu - sums[side]), math.sqrt(own * shrink), None

    def play(self, match, handicap=0, shares=None):
        if self.unfinished == "finishers" and (own := finishers_match(match)):
            self.play(own, handicap, shares)
            # For the other sides, it is void.
            sides = tuple(side for side in match.sides if side not in own.sides)
            match = replace(match, sides=sides, places=(None,) * len(sides), scores=None)
        stored = [
            [self.players.setdefault((match.pool, name), self.newcomer()) for name in team]
            for team in match.sides
        ]
        before = [[self.seen(player, match.time) for player in team] for team in stored]
        self.seat(match, before, handicap, shares)
        places, rated = list(match.places), True
        gap = match.scores[0] - match.scores[1] if match.scores and len(match.sides) == 2 else None
        if match.leavers:
            quitting = [any(name in match.leavers for name in team) for team in match.sides]
            if self.unfinished == "forfeit":
                places = [
                    1000 if quits else place or 1 for quits, place in zip(quitting, places, strict=True)
                ]
                rated, gap = not all(quitting), None
            else:
                rated = self.unfinished == "result" and any(places)
                places = [place or 1000 for place in places]
        if self.system == "kalman" and rated and gap is not None:
            self.pool = match.pool
            self.scales[match.pool] = self.scale_now = self.learned(before, gap, match.weight)
        for side, team in enumerate(stored):
            for index, player in enumerate(team):
                left = match.sides[side][index] in match.leavers
                if left and self.bombs["enabled"] and player.bombs > self.bombs["threshold"]:
                    duel = [[replace(before[side][index], advantage=0, share=1)], [self.newcomer(0)]]
                    self.store(player, match.time, self.updated(duel, [2, 1], 0, 0, penalty=True), "losses")
                elif rated:
                    best = min(places)
                    counter = (
                        "losses" if places[side] > best else "wins" if places.count(best) == 1 else "draws"
                    )
                    rating, *rest = self.updated(before, places, side, index, gap, match.weight)
                    fall = self.pulled(before)[side][index].rating - rating
                    if (
                        fall > 0
                        and before[side][index].share
                        and match.weight
                        and not left
                        and match.leavers & set(match.sides[side])
                    ):
                        rating += fall * (1 - self.teammates_loss)
                    self.store(player, match.time, (rating, *rest), counter)
                if left:
                    player.disconnects += 1
                    player.bombs = min(50, player.bombs + 10) if self.bombs["enabled"] else 0
                elif rated:
                    player.bombs = max(0, player.bombs - 1)

    def seat(self, match, sides, handicap, shares):
        """Give the players their advantage and shares, and note what is expected of them."""
        for player in sides[0]:
            player.advantage = self.rating.get("advantage", 0) * match.home
            player.advantage += handicap * self.rating.get("handicap_points", 1)
        for names, team in zip(match.sides, sides, strict=True):
            for name, player in zip(names, team, strict=True):
                player.share = (shares or {}).get(name, 1)
        if len(sides) > 1 and not self.rating.get("average_teams"):
            for side, team in enumerate(pulled := self.pulled(sides)):
                for name, player in zip(match.sides[side], team, strict=True):
                    self.predictions.setdefault((match.id, name), self.expected(pulled, side, player))

    def store(self, player, time, values, counter):
        player.rating, player.deviation, player.volatility = values
        player.peak_rating = max(player.peak_rating, player.rating)
        player.games += 1
        setattr(player, counter, getattr(player, counter) + 1)
        player.last_played = time


class Monthly(Reference):
    """Rating periods of a month, in logs with no leavers, decay or seasons."""

    def __init__(self, settings):
        super().__init__(settings)
        self.opened, self.sums = {}, {}

    def opening(self, key, month):
        """The player as the month began."""
        if key in self.opened and self.opened[key].last_played == month:
            return self.opened[key]
        player = replace(self.players.setdefault(key, self.newcomer()))
        if then := player.last_played:
            if self.system == "glicko2":
                missed = 12 * (month.year - then.year) + month.month - then.month - 1
                grown = math.sqrt(player.deviation**2 + missed * (player.volatility / Q) ** 2)
                player.deviation = min(self.deviation, grown)
            else:
                player = self.seen(player, month)
        player.peak_rating = max(player.peak_rating, player.rating)
        self.opened[key], self.sums[key] = replace(player, last_played=month), (0, 0)
        return self.opened[key]

    def play(self, match, handicap=0, shares=None):
        month = dt.datetime(match.time.year, match.time.month, 1, tzinfo=dt.UTC)
        sides = [[replace(self.opening((match.pool, name), month)) for name in team] for team in match.sides]
        self.seat(match, sides, handicap, shares)
        for side, team in enumerate(sides):
            for name, me in zip(match.sides[side], team, strict=True):
                key = match.pool, name
                if self.system == "elo":
                    terms = 0, self.elo_change(sides, match.places, side, me, None)
                else:
                    opponents = opponents_of(sides, match.places, side)
                    rivals = [(o.rating + o.advantage, o.deviation, s, o.share) for o, s, _ in opponents]
                    terms = glicko_sums(me.rating + me.advantage, rivals)
                weight = match.weight * me.share
                self.sums[key] = [old + weight * new for old, new in zip(self.sums[key], terms, strict=True)]
                self.players[key] = self.live(me, *self.sums[key], self.players[key].games + 1)

    def live(self, me, information, surprise, games):
        me = replace(me, games=games, advantage=0, share=1)
        if self.system == "elo":
            me.rating = self.limited(me.rating, surprise)
        elif information:
            if self.system == "glicko2":
                me.volatility = min(0.1, glicko2_volatility(me, information, surprise, 0.75))
                me.deviation = math.hypot(me.deviation, me.volatility / Q)
            precision = 1 / me.deviation**2 + Q * Q * information
            me.rating = self.limited(me.rating, Q / precision * surprise)
            me.deviation = max(min(precision**-0.5, self.deviation), self.rating.get("min_deviation", 0))
        return me


def standings(matches, settings, day):
    """Every player by (pool, name) at the end of a day, in UTC."""
    end = dt.datetime.combine(day, dt.time.max, dt.UTC)
    reference = Reference(settings)
    for match in sorted(matches, key=lambda match: match.time):
        if match.time <= end:
            reference.play(match)
    return {key: reference.seen(player, end) for key, player in reference.players.items()}
