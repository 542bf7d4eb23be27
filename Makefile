# Every target first creates the environment in .conda/ if it is missing or out of date. What the tests compare tahr
# with has environments of its own: environment-keras.yml gives .conda-keras/, and so on.

ENV := $(or $(realpath .conda),$(CURDIR)/.conda)
KERAS_ENV := $(or $(realpath .conda-keras),$(CURDIR)/.conda-keras)
EARLY_KERAS_ENV := $(or $(realpath .conda-keras-early),$(CURDIR)/.conda-keras-early)
BERT_ENV := $(or $(realpath .conda-bert),$(CURDIR)/.conda-bert)
TENSORFLOW_ENV := $(or $(realpath .conda-tensorflow),$(CURDIR)/.conda-tensorflow)
DOCS_ENV := $(or $(realpath .conda-docs),$(CURDIR)/.conda-docs)
CUDA_ENV := $(or $(realpath .conda-cuda),$(CURDIR)/.conda-cuda)
OPEN_MPI_ENV := $(or $(realpath .conda-openmpi),$(CURDIR)/.conda-openmpi)
FULL_TEST_ENVS := $(addsuffix /.ready,$(KERAS_ENV) $(EARLY_KERAS_ENV) $(BERT_ENV) $(TENSORFLOW_ENV) $(CUDA_ENV) $(OPEN_MPI_ENV))
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
JOBS ?= $(shell nproc)

export CONDA_PREFIX := $(ENV)
export PATH := $(ENV)/bin:$(PATH)
export CCACHE_BASEDIR := $(CURDIR)

SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')

# GCC finds the environment's headers and its own omp.h by itself, and Clang must be told.
TIDY_FLAGS = -isystem$(ENV)/include -idirafter$(shell $(ENV)/bin/g++ -print-file-name=include)

.PHONY: build install wheel docs demo test test-full sanitize sanitize-threads record-release lint format clean

build: build/build.ninja
	cmake --build build -j $(JOBS)

# A first build is quickest with each folder as one file, as in CI.
install: export CI ?= ON
install: build/build.ninja
	$(if $(PREFIX),,$(error Say where to install: make install PREFIX=FOLDER))
	cmake --build build -j $(JOBS) --target tahr_command
	cmake --install build --prefix "$(PREFIX)" >/dev/null

demo: build/build.ninja
	cmake --build build -j $(JOBS) --target fashion_mnist
	build/bin/fashion_mnist "$$(examples/fetch_fashion_mnist.sh)"

test: build $(KERAS_ENV)/.ready
	ctest --test-dir build --output-on-failure

test-full: build $(FULL_TEST_ENVS)
	ctest --test-dir build --output-on-failure -C Full

wheel: $(ENV)/.ready
	rm -rf dist
	python python/build_backend.py build-wheel dist 3.10 3.11 3.12

docs: build $(DOCS_ENV)/.ready
	PATH=$(DOCS_ENV)/bin:$$PATH PYTHONPATH=$(CURDIR)/build/python python docs/make_site.py build

sanitize: $(ENV)/.ready
	cmake --preset sanitize
	cmake --build build-sanitize -j $(JOBS)
	LSAN_OPTIONS=suppressions=$(CURDIR)/tests/suppressions/leaks.txt:print_suppressions=0 \
	  ctest --test-dir build-sanitize --output-on-failure -E keras

# With one thread for the kernels: OpenMP's runtime isn't instrumented, so all that it shares would look like races.
sanitize-threads: $(ENV)/.ready
	cmake --preset sanitize-threads
	cmake --build build-sanitize-threads -j $(JOBS) --target test_concurrency
	TAHR_THREADS=1 TSAN_OPTIONS=halt_on_error=1 build-sanitize-threads/bin/tests/concurrency --gtest_filter=-Fork*:Slow*

record-release: build
	PYTHONPATH=$(CURDIR)/build/python:$(CURDIR)/tests/docs python tests/release/record.py

lint: $(ENV)/.ready
	clang-format --dry-run --Werror $(SOURCES)
	cmake --preset lint --log-level=WARNING
	run-clang-tidy -p build-lint -j $(JOBS) -quiet -hide-progress $(addprefix -extra-arg=,$(TIDY_FLAGS)) \
	  -source-filter '^(?!.*/declared/)'
	ruff check .
	ruff format --check .
	mypy python/tahr python/keras_tahr python/*.py cmake/*.py docs/*.py

format: $(ENV)/.ready
	clang-format -i $(SOURCES)
	ruff format .

clean:
	rm -rf build build-lint build-sanitize build-sanitize-threads build-wheel dist

build/build.ninja: CMakePresets.json | $(ENV)/.ready
	cmake --preset release

$(ENV)/.ready: $(dir $(ENV))environment.yml
$(KERAS_ENV)/.ready: $(dir $(KERAS_ENV))environment-keras.yml
$(EARLY_KERAS_ENV)/.ready: $(dir $(EARLY_KERAS_ENV))environment-keras-early.yml
$(BERT_ENV)/.ready: $(dir $(BERT_ENV))environment-bert.yml
$(TENSORFLOW_ENV)/.ready: $(dir $(TENSORFLOW_ENV))environment-tensorflow.yml
$(CUDA_ENV)/.ready: $(dir $(CUDA_ENV))environment-cuda.yml
$(OPEN_MPI_ENV)/.ready: $(dir $(OPEN_MPI_ENV))environment-openmpi.yml
$(DOCS_ENV)/.ready: $(dir $(DOCS_ENV))environment-docs.yml
$(ENV)/.ready $(DOCS_ENV)/.ready $(FULL_TEST_ENVS):
	$(if $(CONDA),,$(error tahr gets its compiler and libraries from conda-forge: install micromamba, mamba or conda, and run make again))
	rm -rf $(@D)
	$(CONDA) env create --yes --quiet --prefix $(@D) --file $<
	touch $@
