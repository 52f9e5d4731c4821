PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
export PATH := $(abspath $(BIN)):$(PATH)

CPP := $(wildcard csrc/*/*.cpp csrc/*/*.hpp)
CYTHON := $(wildcard src/softmargin/_core/*.pyx src/softmargin/_core/*.pxd)

.PHONY: demo test lint format fuzz benchmark clean
.PRECIOUS: .venv/group-%

demo: .venv/installed
	@mkdir -p $(DEMO)
ifndef DATA
	$(BIN)/python examples/docstrings.py > $(DEMO)/docstrings.csv
endif
	$(BIN)/softmargin train "$(or $(DATA),$(DEMO)/docstrings.csv)" -o $(DEMO)/demo.model \
		--report $(DEMO)/report.html $(ARGS)
ifndef DATA
	$(BIN)/softmargin explain $(DEMO)/demo.model "Design a low-pass filter"
endif
	@echo "The report is $(DEMO)/report.html"

test: .venv/installed .venv/group-test
	$(BIN)/pytest -q

lint: .venv/installed .venv/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/cython-lint $(CYTHON)
	$(BIN)/clang-format --dry-run --Werror $(CPP) fuzz/*pp

format: .venv/group-lint
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP) fuzz/*pp

fuzz: .venv/installed .venv/group-fuzz
	$(MAKE) -C fuzz $(ARGS)

benchmark: .venv/installed .venv/group-benchmark
	$(BIN)/pytest benchmarks -q --data="$(or $(DATA),../shared/data)" $(ARGS)

clean:
	rm -rf .venv build dist

.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'pip>=25.1'
	touch $@

.venv/group-%: pyproject.toml .venv/created
	$(BIN)/pip install -q --group $*
	touch $@

.venv/installed: .venv/group-build CMakeLists.txt $(CPP) $(CYTHON)
	$(BIN)/pip install -q --no-build-isolation -Cbuild-dir=build -e .
	touch $@
