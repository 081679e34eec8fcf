.PHONY: bench bench-commits

bench: build-all jars
	PYTHONPATH=tests $(PYTHON) bench/run.py $(ARGS)

bench-commits: build jars
	PYTHONPATH=tests $(PYTHON) bench/commits.py $(ARGS)
