optimizer: auto # nesterov, gd, momentum, adam, fastest, lbfgs, newton or exact
learning_rate: auto # a number, or a safe step from the table's curvature
iterations: 10000 # the most steps to take
tolerance: 1.0e-12 # stop this near the optimum; 0 takes every step
init: zeros # normal, uniform, one number, or [weights..., intercept]
seed: 0
intercept: true
l1: 0 # a number, or a percentage of the l1 that makes every weight 0
l2: auto # 1/rows for logistic, otherwise 0
class_weight: none # or balanced
threshold: 0.5 # or tuned, for the best F1 on the validation rows
power: 1.5 # for tweedie, from 1 to 2
delta: auto # for huber: errors beyond it count less
quantile: 0.5 # for quantile
