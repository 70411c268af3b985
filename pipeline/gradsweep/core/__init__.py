"""Gradient descent on many runs at once. It knows arrays only.

Run k minimises  J(w, b) = mean loss(x·w + b + offset, y) + l1[k]·‖w‖₁ + ½·l2[k]·‖w‖²,  where rows may have weights.

A batch of weights has shape (runs, parameters). One run's parameters are (outputs, inputs) flattened:
outputs is 1, or the number of classes for softmax, and inputs is the features, then the intercept if there is one.
"""
