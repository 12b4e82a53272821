"""Files that a page's examples name and the example study lacks, such as a pedigree.

The module of ``docs/methods/graphical-omics.md`` is ``graphical_omics.py``. Its ``write()`` is
called in the example study's folder, before the page's first example.
"""
