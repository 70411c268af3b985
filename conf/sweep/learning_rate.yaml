# @package _global_
# From too slow to unstable.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      train.learning_rate: 0.0001,0.001,0.01,0.1,0.3,1,3
