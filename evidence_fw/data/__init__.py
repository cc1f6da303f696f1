"""Users' tables, from a file to the numbers that a network takes.

A file becomes a table of named columns (`readers`, `layout`), its text typed columns (`cells`),
those a training and a held-out part (`dataset`), and each part features (`encoding`).
"""
