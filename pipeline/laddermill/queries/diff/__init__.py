"""Two standings compared: two days of one ladder, two ladders, or a ladder and another program's table."""
