degree: 1 # 2 adds squares and products of pairs
log_target: false
min_count: 5 # in a category with many levels, rarer ones are pooled
max_levels: 100
