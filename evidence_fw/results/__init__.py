"""Fitted models as xarray trees, and their files."""
