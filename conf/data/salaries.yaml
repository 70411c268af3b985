# The synthetic sample, with its education levels in order.
defaults: [default]

path: data/raw/salaries.csv
target: salary
ordinal:
  education: [high school, bachelor, master, doctorate]
