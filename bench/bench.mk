export LAKEPIPE_PEER_JARS := $(CACHE)/peers-$(call digest,bench/peers/pom.xml)

.PHONY: bench bench-live bench-queries bench-commits bench-committers

bench: build-all jars
	@scripts/setup.sh peers $(LAKEPIPE_PEER_JARS)
	PYTHONPATH=tests $(PYTHON) bench/run.py $(ARGS)

bench-live: build-all jars
	PYTHONPATH=tests $(PYTHON) bench/live.py $(ARGS)

bench-commits: build jars
	PYTHONPATH=tests $(PYTHON) bench/commits.py $(ARGS)

bench-committers: build jars
	PYTHONPATH=tests $(PYTHON) bench/committers.py $(ARGS)

bench-queries: build-all jars
	PYTHONPATH=tests $(PYTHON) bench/queries.py $(ARGS)
