# @package _global_
# The lasso's path, in percentages of the penalty that makes every weight of this table 0.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      train.l1: 100%,56%,32%,18%,10%,5.6%,3.2%,1.8%,1%,0.56%,0.32%,0.18%,0.1%
