data:
  path: data/raw/salaries.csv
  target: null
  weight: null
  exposure: null
  drop: []
  categorical: []
  numeric: []
  verbatim: auto
  ordinal: {}
  missing: []
  positive: null
  decimal: auto
  day_first: auto
  first_year: auto
  check_totals: true
  separator: auto
  encoding: auto
  header: auto
  sheet: null
  skip_lines: []
encode:
  degree: 1
  log_target: false
  trend: auto
  min_count: 5
  max_levels: auto
split:
  test_size: 0.2
  validation_size: 0.1
  seed: 87
  stratify: true
  time: null
  group: null
  folds: 0
scale:
  method: standard
train:
  optimizer: auto
  learning_rate: auto
  iterations: 10000
  tolerance: 1e-12
  init: zeros
  seed: 0
  intercept: true
  l1: 0
  l2: auto
  class_weight: none
  threshold: 0.5
  power: 1.5
  delta: auto
  quantile: 0.5
tracking:
  experiment: gradsweep
  resume: true
model: auto
device: auto
precision: float64
rank_by: cost
engine: local
