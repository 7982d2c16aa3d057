"""The driver: the program that runs cells inside a sandbox, on its python3, from version 3.8.

It has the workload's rights and is at its mercy, so nothing outside relies on it. The build joins
these modules into one file, runcage-driver, which starts with loader.py.
"""
