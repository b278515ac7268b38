"""The ladder as a web page: one file, or a site that loads its parts as they are opened.

Every figure is worked out here, by the queries that the commands use. The page's script looks figures up,
subtracts two days' for the movers, and words them. A figure travels as a whole number of its last decimal.

The report ends on the as-of day. So its movers for a season in progress equal those of `diff` up to that day,
and not those for the season's name, which means its last day.
"""
