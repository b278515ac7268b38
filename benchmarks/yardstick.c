/* portal-glicko with its defaults, for duels with no leavers: the formulas as a plain C loop. */
#include <math.h>
#include <stdint.h>

typedef struct {
    double rating, deviation, peak;
    int64_t last_played;
    int32_t games, wins, draws, losses, bombs, unused;
} Player;

static const double Q = M_LN10 / 400, CENTRE = 5000, INWARD = 1500 / 5000.0;

static inline double lower(double a, double b) { return a < b ? a : b; }
static inline double higher(double a, double b) { return a > b ? a : b; }

static inline void look(const Player *player, int64_t time, double *rating, double *deviation) {
    *rating = player->rating;
    *deviation = player->deviation;
    if (player->games == 0) return;
    double idle_days = (time - player->last_played) / 86400e6;
    if (idle_days >= 30 && *rating > CENTRE) *rating = CENTRE + (*rating - CENTRE) * pow(0.9, floor(idle_days / 30));
    *deviation = lower(150, sqrt(*deviation * *deviation + 63.2 * idle_days));
}

static inline void update(Player *player, int64_t time, double rating, double deviation, double other_rating,
                          double other_deviation, double score) {
    double g = 1 / sqrt(1 + 3 * Q * Q / (M_PI * M_PI) * other_deviation * other_deviation);
    double exponent = lower(15, higher(-15, g * INWARD * (rating - other_rating) * (-1 / 400.0)));
    double expected = 1 / (1 + exp(M_LN10 * exponent));
    double variance = deviation * deviation / (1 + deviation * deviation * Q * Q * g * g * expected * (1 - expected));
    player->rating = lower(10000, higher(0, rating + Q * variance * g * (score - expected) * (1 / INWARD)));
    player->deviation = sqrt(variance);
    player->peak = higher(player->peak, player->rating);
    player->last_played = time;
    player->games += 1;
    player->wins += score == 1;
    player->draws += score == 0.5;
    player->losses += score == 0;
    player->bombs -= player->bombs > 0;
}

void replay(int64_t count, const int64_t *time, const int32_t *seat, const double *score, Player *players) {
    for (int64_t match = 0; match < count; match++) {
        Player *a = &players[seat[2 * match]], *b = &players[seat[2 * match + 1]];
        double rating_a, deviation_a, rating_b, deviation_b;
        look(a, time[match], &rating_a, &deviation_a);
        look(b, time[match], &rating_b, &deviation_b);
        update(a, time[match], rating_a, deviation_a, rating_b, deviation_b, score[match]);
        update(b, time[match], rating_b, deviation_b, rating_a, deviation_a, 1 - score[match]);
    }
}
