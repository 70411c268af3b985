optimizer: auto # nesterov, gd, momentum, adam, lbfgs or exact
learning_rate: auto # a number, or a safe step from the table's curvature
iterations: 10000 # the most steps to take
tolerance: 1.0e-12 # stop this near the optimum; 0 takes every step
init: zeros # normal, uniform, one number, or [weights..., intercept]
seed: 0
intercept: true
l2: auto # 0 for linear, 1/rows for logistic
class_weight: none # or balanced
threshold: 0.5 # or tuned, for the best F1 on the validation rows
