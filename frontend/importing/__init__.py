"""Turns a model's plain data into functions of the graph dialect."""
