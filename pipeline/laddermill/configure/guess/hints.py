"""Words that logs use in headers and cells, in many languages.

They are hints. The values decide what a column is, and words mostly decide which way round it is.
"""

import functools
import math
import re
from collections.abc import Collection

from laddermill.base.text import without_accents


def words_of(text: str) -> list[str]:
    """`HomeTeam2_id` as home, team, 2, id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", without_accents(text[:200]))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def without_figures(text: str) -> str:
    """The same for texts that differ only in their numbers, as `Player 1` and `Player 2` do."""
    return re.sub(r"\d+", "0", text)


def sum_of_figures(text: str) -> float:
    return sum(map(float, re.findall(r"[0-9]+(?:\.[0-9]+)?", text)))


class Words:
    """A word that ends in * is also found inside longer ones, as German and Japanese need."""

    def __init__(self, words: str) -> None:
        spelled = without_accents(words).casefold().split()
        patterns = (f".*{word[:-1]}.*" if word.endswith("*") else word for word in spelled)
        self._fits = functools.lru_cache(maxsize=4096)(re.compile("|".join(patterns)).fullmatch)

    def __contains__(self, word: object) -> bool:
        return self._fits(word) is not None

    def are_in(self, text: str) -> bool:
        return any(word in self for word in words_of(text))


DATE = Words(
    "date* datum* fecha* data dia day tag jour dato paiva* pvm tarih tanggal дата* 日付* 日期* 날짜* "
    "日時* 일자* time* tstamp ts played* start* end ended* created* when kickoff* utc epoch"
)
_BIRTH = "birth* born dob geb* naissance nacimiento nascita"
BIRTH = Words(_BIRTH)
NOT_THE_DATE = Words(f"{_BIRTH} update* modified* scraped* exported* generated* joined* debut*")
CLOCK = Words(
    "time hour uhrzeit zeit hora horario heure ora orario tijd tid aika kickoff* ko anstoss* время 時間* "
    "时间*"
)
YEAR = Words("year jahr ano annee anno jaar season saison temporada stagione год 年")
MONTH = Words("month monat mes mois mese maand месяц 月")
DAY_OF_MONTH = Words("day tag dia jour giorno dag день 日")

_PERSON = (
    "player* user* fighter* driver* horse model* agent* bot engine* wrestler* partner* athlete* competitor* "
    "rider* contestant* participant* entrant* boxer* golfer* racer* challenger* defender* "
    "opponent* opp spieler* gegner* jugador* joueur* giocator* jogador* speler* spelare pelaaja gracz "
    "игрок* 選手* 选手* 선수*"
)
PERSON = Words(_PERSON)
PLAYER = Words(
    f"{_PERSON} team* name* nom nombre nome club* side squad* mannschaft* equipe* equipo* squadra* lag "
    "joukkue druzyna takim команда* 球队* 球団* チーム* 팀*"
)
SURNAME = Words("surname* lastname* last family* nachname* nom apellido* cognome sobrenome achternaam")
GIVEN_NAME = Words("first firstname* given* forename* vorname* prenom voornaam")
GROUND = Words("country* city* venue* stadium* ground location* host*")
PARTNER = Words("partner*")
OPPONENT = Words(
    "opponent* opp opposition enemy rival versus vs against gegner* adversaire adversario avversario rywal* "
    "tegenstander motstander* соперник* 상대* 対戦* 相手* 对手*"
)
# What comes in pairs as players do, but only belongs to them.
NOT_A_PLAYER = Words(
    "umpire* referee* judge* official* coach* manager* captain* pitcher* qb goalie* starter* deck* char "
    "character* hero* champion civ* faction* country* nation* ioc code abbr* short* city* venue* stadium* "
    "hand seed* rank* rating* elo* odds* age color* colour* url link logo* flag division* conference* "
    "conf formation* toss* ban pick "
    "tournament* event* league map stage"
)
ID = Words("id ref tag uuid guid key no nr num number")
MATCH = Words(
    "match* game* race* round event* fixture* fight bout* spiel* partie* partido* partida* session* "
    "contest table heat 試合* 対局* 比赛* 게임* 경기*"
)
TEAM = Words("team* side faction mannschaft* equipe* equipo* squadra* lag команда* チーム*")

HOME = Words(
    "home* host* heim* local* locaux domicile* casa* mandante* thuis* hemma* hjemme* koti* gospodarz* "
    "domaci* ev hazai хозя* 主队* 主場* ホーム* 홈*"
)
AWAY = Words(
    "away* visit* vis road guest* gast* auswarts* exterieur* ospit* trasferta* fuera fora uit* borta* "
    "borte* ude* vieras* gosc* hoste deplasman* vendeg гост* 客队* アウェ* ビジター* 원정*"
)
# Other words that tell two sides apart.
SIDE = Words("white black red blue left right api account")
WINNER = Words(
    "winner* winning* won win wins w victor* sieger* gewinner* ganador* vainqueur* gagnant* vincit* "
    "vincente vencedor* winnaar* vinnare* vinder* vinner voittaja* zwyciez* vitez kazanan* pemenang "
    "победител* 勝者* 胜者* 승자* chosen preferred*"
)
LOSER = Words(
    "lose loser* losing* looser* lost loss l defeated beaten verlierer* perdedor* perdant* vaincu perdente "
    "sconfitt* verliezer* forlorare taper taber haviaja* przegran* porazeny kaybeden* проигра* 敗者* "
    "败者* 负者* 패자* rejected"
)
NOT_THE_WINNER = Words(
    "toss* first serve* server favou* favor* pred* pick* bat* start* kick* half* ht host* country leaver "
    "quit*"
)
LEAVER = Words("leaver* quit* ragequit* disconnect* abandoner")
RESULT = Words(
    "result* res ftr outcome* ergebnis* esito risultat* uitslag* tulos wynik* sonuc* verdict judgement "
    "judgment decision preference vote* wl 1x2 результат* исход 結果* 结果* 勝敗* 결과*"
)
SCORE = Words(
    "score* goal* gf ga gol gols goles gole pts point* runs sets games frames legs maps rounds "
    "ft fthg ftag hg ag tore* punkte* satze buts but puntos puntuacion marcador placar pontos "
    "punt* reti doelpunt* mal maal* poang pisteet bramki skor* счет* гол* очки 得点* 点数* 得分* 比分* "
    "スコア* 점수* 득점"
)
WHOLE = Words("ft ftr fthg ftag full* final* total* overall end sets frames maps")
# Words that change the meaning of no header.
FILLER = Words(
    "is did neutral of the for by de del do one two first second left right actual official label flag text "
    "order match game race fight bout series parent"
)
PART = Words(
    "ht htr hthg htag half* halb* mi q quarter* period* inning innings set ot et extra pen penalt* "
    "bonus 1st 2nd break*"
)
SET = Words("set satz game leg frame map manche")
NUMBERED = Words("round rounds game games sets map maps leg legs frame frames")
EXTRA_TIME = Words("et aet extra")
NOT_A_SCORE = Words(
    "rank* seed* elo* rating* odds* prob* age id no nr num xg proj* pred* spread* line avg pre post "
    "before after diff* change* time* strokes penalt* faults errors shots cards fouls corners height "
    "weight pos position* place* rate ratio pct percent* mean average recent last"
)
# These say that the lower number may be the better one.
CONCEDED = Words("conceded* allowed* against* lost* ga gegentore opp opponent* 失点* 실점*")
LOWER_WINS = Words("time seconds secs zeit strokes place position pos")
GOLF = Words("par strokes putts golf* hole holes tee")
RANK = Words(
    "rank* place* placing pos position* finish* standing* platz* rang puesto posicion* posto lugar "
    "plaats место 順位* 着順* 名次* 排名* 순위*"
)
NOT_THE_FINISH = Words("grid start* qual* seed* seat* draw world pre before previous lap")
PLACES = (
    Words("1st first gold winner erster 1er premier primero primo 1位* 一位*"),
    Words("2nd second silver runner zweiter 2e deuxieme segundo secondo 2位* 二位*"),
    Words("3rd third bronze dritter 3e troisieme tercero terzo 3位* 三位*"),
)
PLACE_SUFFIX = Words("st nd rd th 位* 着* 등")
# The words of a header that holds players.
WHO = (PLAYER, WINNER, LOSER, HOME, AWAY, SIDE)

DRAW = Words(
    "draw draws drawn stalemate repetition jigo tie tied d x remis remise unentschieden empate empatado "
    "nul pareggio gelijk* oavgjort uafgjort "
    "tasapeli berabere ничья 引き分け* 引分* 平* 和* 무승부* both neither equal"
)
UNPLAYED = Words(
    "postpon* ppd pp cancel* canc abandon* aban abd suspended void annul* unplayed scheduled "
    "upcoming tbd tba bye nr nc v vs walkover wo abgesagt verlegt ausgefallen aplazado "
    "suspendido reporte rinviat* adiado afgelast 中止* 延期*"
)
FINISHED = Words("finished completed complete played ended")
_SHORT = 3
_AFTER_OUTCOME = Words("by on due after game match aet ot rain weather")
_NO_RESULT = ("no result", "no contest", "not played", "w o", "p p", "")


# A win, a draw and a loss in Spanish, Portuguese, French, Italian and German.
_LETTERS = ("gep", "ved", "vnd", "vps", "sun")


def meanings_of_letters(cells: Collection[str]) -> dict[str, float]:
    """Each cell's score, if the cells are one language's letters for a win and a loss, and perhaps a draw."""
    found = {cell.casefold() for cell in cells if cell.isalpha()}
    best = max(_LETTERS, key=lambda own: ({own[0], own[2]} <= found, len(found & set(own))))
    if not {best[0], best[2]} <= found or len(found - set(best)) > 1:
        return {}
    return {cell: 1 - best.index(cell.casefold()) / 2 for cell in cells if cell.casefold() in set(best)}


def score_of_words(cell: str) -> float:
    """1 or 0 for a cell such as `overtime_win` or `Lost`, and infinity if it says neither or both."""
    is_won, is_lost = WINNER.are_in(cell), LOSER.are_in(cell)
    return float(is_won) if is_won != is_lost and len(words_of(cell)) < 4 else math.inf


def meaning_of_word(word: str) -> float | str | None:
    """For a cell of an outcome column that names no side: a draw, "unplayed", or None if it is not known."""
    words = words_of(word.partition("\n")[0])
    if " ".join(words[:2]) in _NO_RESULT[:3] or " ".join(words) in _NO_RESULT:
        return "unplayed"
    words = words[1:] if len(words) > 1 and words[0] in ("match", "game") else words
    # A short word beside one that we do not know may be part of a name, as in "TIE Yana".
    if (
        len(words_of(word.partition("(")[0])) > 1
        and len(words) > 1
        and not (words[1].isdigit() or words[1] in _AFTER_OUTCOME)
    ):
        words = [own if len(own) > _SHORT or not own.isascii() else "" for own in words]
    if "bye" in words or any(own in UNPLAYED for own in words[: 3 if len(words) <= 3 else 1]):
        return "unplayed"
    is_draw = words[0] in DRAW and (len(words) == 1 or len(words[0]) > 1) and not PART.are_in(word)
    return 0.5 if is_draw and len(words) <= 3 else None
