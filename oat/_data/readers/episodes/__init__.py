"""Numeric episodes: tables with a row for each step, and arrays in memory.

    delimited, arrow or records -> table -> grouping

`reading` tells such a table from any other input by its columns, and imports the rest only when it finds one.
"""
