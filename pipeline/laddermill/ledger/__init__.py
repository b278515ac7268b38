"""Which match is which. The matches are a pure function of what the logs assert. Start at `engine`.

| Word | Meaning |
|---|---|
| origin | Where a log comes from: a file, a sheet or a query. |
| copy | An origin's content on one occasion. A row's `source` is the index of its copy. |
| arrival | A row's copy and line as one number. The copy's part is its *base*, or shifted down its *slot*. |
| assertion | A row that an origin has given, and has not withdrawn. |
| version | One of the rows that have the same id. |
| bare | Without an id. |
| held, inactive, fresh | Stored and rated; stored and not rated; brought by this command. |
| wanted | Rated after this command, unless `closed` refuses the change. |
"""
