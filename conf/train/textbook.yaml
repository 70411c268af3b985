# Plain gradient descent with no early stop, as courses teach it.
defaults: [default]

optimizer: gd
learning_rate: 0.01
iterations: 1000
tolerance: 0
