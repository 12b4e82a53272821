"""Which features the host's genes bear on: heritability, and scans over variants."""
