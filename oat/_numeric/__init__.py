"""The method for numeric episodes. Nothing imports it until an episode or a model of episodes turns up.

    space -> rows -> forecasting, states -> signals -> measuring -> explaining

The CDE, the search and the calibration are those that text runs use.
"""
