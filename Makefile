LINKER ?= ld
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$(PATH)

.PHONY: run test test-fast lint docs image bench

run:
	@scripts/setup run
	.venv/bin/linkdet run --linker "$(LINKER)"

test: lint
	.venv/bin/pytest --numprocesses=auto --dist=loadfile

test-fast: lint
	LINKDET_TEST_RUNS=15 .venv/bin/pytest --numprocesses=auto -m "not slow and not docker"

lint:
	@scripts/setup test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs:
	@scripts/setup test
	.venv/bin/python -m scripts.reference

image:
	scripts/build-image

bench:
	@scripts/setup bench
	.venv/bin/python -m benchmarks $(ONLY)
