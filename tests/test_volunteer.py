"""A volunteer's year: a workbook that is edited every week, `init` once, and then only `update`."""

import datetime as dt
import random
import tomllib
from pathlib import Path

import openpyxl
import pytest

import reference
from support import Match, file_contents

BOOK = "Club results.xlsx"
HEADERS = ["Date", "Player 1", "Player 2", "Score 1", "Score 2", "Notes"]
MEMBERS = ["Alice Moreno", "Bernard Okafor", "Carla Jensen", "Dmitri Volkov", "Elena Rossi", "Farid Haddad"]
NEWCOMER = "Inès Duarte"
FIRST_NIGHT = dt.date(2024, 1, 2)
# Above a sheet's matches are its title, a blank row and the headers.
FIRST_ROW = 4


class Club:
    """The workbook as the volunteer has it."""

    def __init__(self, cli):
        self.cli, self.chance = cli, random.Random(1)
        self.members, self.headers, self.sheets = list(MEMBERS), {}, {"Spring": []}

    def play(self, day):
        rows = list(self.sheets.values())[-1]
        for _ in range(5):
            scores = self.chance.sample([3, self.chance.randint(0, 2)], 2)
            rows.append([day, *self.chance.sample(self.members, 2), *scores])

    def save(self):
        book = openpyxl.Workbook()
        book.active.title = "Members"
        book.active.append(["Name", "Phone", "Joined", "Paid"])
        for number, name in enumerate(self.members):
            book.active.append([name, f"0123 45{number}", dt.date(2020, 1, 1 + number), "yes"])
        for name, rows in self.sheets.items():
            sheet = book.create_sheet(name)
            title, headers = [f"Riverside Table Tennis: {name}"], self.headers.get(name, HEADERS)
            total = ["Total", None, None, *(sum(row[side] or 0 for row in rows) for side in (3, 4))]
            for row in (title, [], headers, *rows, [], total, ["Results to Pat by Friday, please"]):
                sheet.append(row)
            sheet.merge_cells("A1:F1")
        book.save(BOOK)

    def update(self):
        self.save()
        done = self.cli("update")
        assert "Warning" not in done.stderr
        assert "Wrote ladder.html" in done.stderr
        return done.stdout

    def stops(self, *words):
        """The update says all of this, and leaves the ladder and the page as they were."""
        self.save()
        before = file_contents(".")
        message = self.cli.error("update")
        assert all(word in message for word in words), message
        assert file_contents(".") == before

    def mistypes(self, sheet, column, value, *words):
        """A cell of the sheet's last row is wrong, until the update says so."""
        rows = self.sheets[sheet]
        right, rows[-1][column] = rows[-1][column], value
        self.stops(f'sheet "{sheet}", row {FIRST_ROW + len(rows) - 1}', *words)
        rows[-1][column] = right

    def matches(self):
        for day, a, b, score_a, score_b in (row for rows in self.sheets.values() for row in rows):
            time, places = (
                dt.datetime.combine(day, dt.time(), dt.UTC),
                (1, 2) if score_a > score_b else (2, 1),
            )
            yield Match("", time, "default", ((a,), (b,)), places, scores=(score_a, score_b))


def edit(club, week, day):
    """What happens to the workbook in this week, besides its results."""
    spring = club.sheets["Spring"]
    if week == 6:
        spring[3][3:5] = spring[3][4], spring[3][3]
    elif week == 9:
        name = spring[-1][1]
        club.mistypes("Spring", 1, name[:-2] + name[-1], f'a slip for "{name}"', "mend the spelling")
    elif week == 12:
        club.mistypes("Spring", 3, None, "Give both scores")
    elif week == 14:
        club.mistypes("Spring", 0, day.replace(year=2014), "If the year is mistyped, mend it")
    elif week == 16:
        del spring[7]
    elif week == 18:
        # Each night keeps its order, so this is no stop.
        spring.sort(key=lambda row: row[0], reverse=True)
    elif week == 20:
        club.sheets["Spring"] = sorted(spring, key=lambda row: row[1])
        club.stops('sheet "Spring", row ', "Undo the sorting")
        club.sheets["Spring"] = spring
    elif week == 23:
        # This time the old order is gone.
        spring.sort(key=lambda row: row[2])
        club.stops("the old one cannot be brought back, give --accept replacement")
        club.cli("update", "--accept", "replacement")
    elif week == 36:
        # The sheet has had so few matches that losing them would be no stop by itself.
        club.headers["Autumn"] = ["Date", "Home", "Away", "Sets home", "Sets away"]
        club.stops('sheet "Autumn" would not be read', "mend it")
        club.headers.clear()
    elif week == 44:
        spring[20][3:5] = spring[20][4], spring[20][3]


def test_a_year_takes_one_command_a_week(cli):
    club = Club(cli)
    for week in range(52):
        day = FIRST_NIGHT + dt.timedelta(weeks=week)
        if week == 35:
            club.sheets["Autumn"] = []
        if week == 40:
            club.members.append(NEWCOMER)
        if week not in range(28, 35):
            club.play(day)
        if week == 0:
            club.save()
            cli("init", BOOK)
            settings = Path("laddermill.toml").read_text("utf-8")
        edit(club, week, day)
        assert f"holds {len(list(club.matches()))} matches" in club.update()

    assert Path("laddermill.toml").read_text("utf-8") == settings
    expected = reference.standings(club.matches(), tomllib.loads(settings), day)
    best_first = sorted(expected, key=lambda key: -expected[key].rating)
    board = cli.json("leaderboard")
    assert [row["player"] for row in board] == [name for _, name in best_first]
    for row, key in zip(board, best_first, strict=True):
        assert row["rating"] == pytest.approx(expected[key].rating, abs=1e-3)
        assert (row["wins"], row["losses"]) == (expected[key].wins, expected[key].losses)
    cli("report", "--to", "fresh.html")
    assert Path("ladder.html").read_bytes() == Path("fresh.html").read_bytes()
