"""Figures drawn by matplotlib, which only this package imports."""
