path: data/raw/salaries.csv # a synthetic sample
target: null # a name, or a position from 0; null is the last column
weight: null # a column of row weights
exposure: null # a column of exposures, for poisson, gamma or tweedie
drop: []
categorical: [] # numeric codes to treat as categories
numeric: [] # columns to use as numbers, whatever they look like
verbatim: auto # or the categories in which every spelling is a level of its own
ordinal: {} # column: [its levels in order]
missing: [] # more spellings of "missing", such as -200
positive: null # the positive one of two classes

# How the file is read. Set these only where detection is wrong.
separator: auto # comma, semicolon, tab, pipe, space, aligned, or one character
decimal: auto # point or comma
encoding: auto
header: auto # true, false, or its line number
sheet: null
skip_lines: []
day_first: auto # true or false, for dates such as 01/02/2024
first_year: auto # of the hundred that a two-digit year can mean
check_totals: true
