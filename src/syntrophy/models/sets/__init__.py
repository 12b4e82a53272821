"""Tests of known sets of features, such as pathways, taxa of one family, or modules."""
