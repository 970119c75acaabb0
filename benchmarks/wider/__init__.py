"""The workloads that `wider_workloads.py` lists, in a module for each kind."""
