"""The benchmarks behind bench/run. Each takes the programs and a scratch folder, and yields rows."""
