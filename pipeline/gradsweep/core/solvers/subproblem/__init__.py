"""A quadratic model of the loss, plus an l1 penalty, minimised in compiled code."""
