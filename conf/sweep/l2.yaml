# @package _global_
# The penalty, judged on the validation rows.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      train.l2: 0,0.0001,0.001,0.01,0.1,1,10
