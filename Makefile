# Toolchains live in the user's cache, named after what they hold, so that clones share them.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lakepipe
digest = $(shell cat $(1) | sha256sum | cut -c1-12)

export LAKEPIPE_BUILD_ENV := $(CACHE)/build-$(call digest,environment.yml)
export LAKEPIPE_TEST_JARS := $(CACHE)/jars-$(call digest,tests/jars/pom.xml)
TOOLS := $(CACHE)/tools-$(call digest,tests/environment.yml $(wildcard tests/requirements*.txt))
export LAKEPIPE_TOOLS := $(TOOLS)
export LAKEPIPE_TEST_SPARK3 := $(TOOLS)/spark3/bin/python
export LAKEPIPE_TEST_VIEWERS := $(CACHE)/viewers-$(call digest,tests/environment.yml $(wildcard tests/viewers/*))
export LAKEPIPE_TEST_EMULATORS := $(CACHE)/emulators-$(call digest,tests/environment.yml $(wildcard tests/emulators/*))
WEB_ENV := $(CACHE)/web-$(call digest,web/environment.yml web/package-lock.json)

export PATH := $(TOOLS)/bin:$(LAKEPIPE_BUILD_ENV)/bin:$(WEB_ENV)/bin:$(PATH)
export JAVA_HOME := $(TOOLS)/lib/jvm
export CCACHE_DIR := $(CACHE)/ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := true
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

# release, asan or tsan
PRESET ?= release
export LAKEPIPE_TEST_BIN := $(CURDIR)/build/$(PRESET)/bin
# Tests of memory use leave little room for ASan's quarantine, and TSan cannot see the libraries' own locks.
export ASAN_OPTIONS ?= quarantine_size_mb=32:suppressions=$(CURDIR)/tests/asan.supp
export TSAN_OPTIONS ?= ignore_noninstrumented_modules=1
CMAKE := $(LAKEPIPE_BUILD_ENV)/bin/cmake
PYTHON := $(TOOLS)/bin/python
CPP_FILES = $(shell find src tests bench -name '*.cc' -o -name '*.h')
WEB_FILES = $(shell find web -name node_modules -prune -o -type f -not -name schema.d.ts -print)
NPM := npm --prefix web --silent

.PHONY: build demo check test test-long e2e record simulate fuzz stress lint format clean configure build-all build-env tools jars
.PHONY: web-env viewers emulators install package asan tsan sanitized
.NOTPARALLEL:

build: configure
	@[ -e $(LAKEPIPE_TEST_BIN)/lakepipe ] || scripts/announce_build.sh $(CMAKE_BUILD_PARALLEL_LEVEL)
	@$(CMAKE) --build --preset $(PRESET) --target lakepipe

demo: build
	@$(LAKEPIPE_TEST_BIN)/lakepipe demo

PREFIX ?= /usr/local
install: build
	@scripts/install.sh $(LAKEPIPE_TEST_BIN)/lakepipe "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

package: build
	@scripts/package.sh $(LAKEPIPE_TEST_BIN)/lakepipe dist

check: configure
	@$(CMAKE) --build --preset $(PRESET) --target unit_tests
	$(LAKEPIPE_TEST_BIN)/unit_tests --gtest_brief=1

test: check e2e

# Three processes fill two cores, since tests also wait.
e2e: build-all jars viewers emulators
	$(PYTHON) -m pytest $(or $(ARGS),--numprocesses 3 --dist loadfile --no-loadscope-reorder -m 'not long')

test-long: build-all jars
	$(PYTHON) -m pytest --numprocesses 3 --dist loadfile -m long

record: jars
	LAKEPIPE_TEST_RECORD=1 $(PYTHON) -m pytest tests/e2e/test_against_spark.py -k recorded

# Left out: what needs another build, measures memory, or takes minutes without optimization.
asan_TESTS := $(patsubst %,--ignore tests/e2e/test_%.py,simulation package overload) -k 'not only_as_memory and not a_full_table'
tsan_TESTS := $(patsubst %,tests/e2e/test_%.py,api cluster cluster_statements dead_letters exactly_once maintenance many_flows pipelines receipts)
asan tsan:
	@$(MAKE) --no-print-directory sanitized PRESET=$@

sanitized: configure jars viewers emulators
	@$(CMAKE) --build --preset $(PRESET) --target lakepipe unit_tests read_topic
	$(LAKEPIPE_TEST_BIN)/unit_tests --gtest_brief=1
	$(PYTHON) -m pytest $(or $(ARGS),$($(PRESET)_TESTS))

simulate: build-all
	$(LAKEPIPE_TEST_BIN)/simulation $(or $(ARGS),1 100000)

fuzz: build tools
	@$(MAKE) --no-print-directory build-all PRESET=fuzz
	PYTHONPATH=tests $(PYTHON) tests/fuzz/run.py build/fuzz/bin/fuzz $(ARGS)

stress: build jars
	$(PYTHON) -m pytest -s tests/e2e/stress_memory.py $(ARGS)

include bench/bench.mk

lint: configure tools
	@$(TOOLS)/bin/clang-format --dry-run --Werror $(CPP_FILES)
	$(PYTHON) scripts/check_layers.py src
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/ruff format --check .
	$(TOOLS)/bin/mypy
	$(NPM) run lint
	$(PYTHON) scripts/tidy.py build/$(PRESET) $(CACHE)/tidy

format: tools web-env
	$(NPM) run format
	@$(TOOLS)/bin/clang-format -i $(CPP_FILES)
	$(TOOLS)/bin/ruff check --quiet --fix-only .
	$(TOOLS)/bin/ruff format --quiet .

clean:
	rm -rf build

build-all: configure
	@$(CMAKE) --build --preset $(PRESET)

configure: build-env build/web/index.html
	@grep -qsF '$(LAKEPIPE_BUILD_ENV)' build/$(PRESET)/build.ninja \
	  || $(CMAKE) --preset $(PRESET) --fresh --log-level=WARNING
	@$(CMAKE) --build --preset $(PRESET) --target generate -- --quiet

build-env:
	@scripts/setup.sh build $(LAKEPIPE_BUILD_ENV)

build/web/index.html: $(WEB_FILES) | web-env
	$(NPM) run build

web-env:
	@scripts/setup.sh web $(WEB_ENV)
	@[ -d web/node_modules -a ! -L web/node_modules ] || ln -sfn $(WEB_ENV)/packages/node_modules web/node_modules

viewers: tools
	@scripts/setup.sh viewers $(LAKEPIPE_TEST_VIEWERS)
	@scripts/chromium.sh

emulators: tools web-env
	@scripts/setup.sh emulators $(LAKEPIPE_TEST_EMULATORS)

tools:
	@scripts/setup.sh tools $(TOOLS)

jars: tools
	@scripts/setup.sh jars $(LAKEPIPE_TEST_JARS)
