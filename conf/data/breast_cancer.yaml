# Two classes. The table comes with scikit-learn.
defaults: [default]

path: sklearn:breast_cancer
target: target
positive: malignant
