"""Files that a method's settings name: genotypes, pedigrees, sets and plain tables."""
