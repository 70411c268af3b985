degree: 1 # 2 adds squares and products of pairs
log_target: false
trend: auto # extend or limit: whether a date's trend goes on past the training rows
min_count: 5 # in a category with many levels, rarer ones are pooled
max_levels: auto # or the most that a category keeps
