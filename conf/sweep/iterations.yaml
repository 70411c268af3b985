# @package _global_
# One trajectory, stopped at each budget.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      train.iterations: 1,3,10,30,100,300,1000
      train.tolerance: 0
