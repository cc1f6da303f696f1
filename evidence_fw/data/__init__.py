"""Users' tables, from a file to the numbers that a network takes.

A file becomes a grid of cells (`readers`), the grid a table with names (`layout`), its text typed
columns (`cells`), those a training and a held-out part (`dataset`), and each part features
(`encoding`).
"""
