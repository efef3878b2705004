"""Fitting the weights of the signals on public labels, and checking them on a set they were not fitted on."""
