"""Run the speed benchmarks."""

from benchmarks.runner import main

main()
