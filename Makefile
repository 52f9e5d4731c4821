PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
INSTRUCTION_SETS ?= native
export PATH := $(abspath $(BIN)):$(PATH)
# Python compiles the few modules that it imports, which is sooner done than all of them.
INSTALL := $(BIN)/pip install -q --no-compile --disable-pip-version-check

CPP := $(wildcard csrc/*/*.?pp csrc/*/*/*.?pp)
CYTHON := $(wildcard src/softmargin/_core/*.pyx src/softmargin/_core/*.px[di])
CORE := CMakeLists.txt $(wildcard cmake/*) $(CPP) $(CYTHON)

# Vector code runs ten times as long under -O1, and five times with checks of each variable's scope.
# The four checks left out take a third of the compile time, and find little that ASan does not.
SANITIZE_address := -O2 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-fno-sanitize-address-use-after-scope -fno-sanitize=null,vptr,object-size,pointer-overflow \
	-D_GLIBCXX_ASSERTIONS
SANITIZE_thread := -O1 -fsanitize=thread
THREADED_TESTS := tests/test_threads.py tests/test_stopping.py
# Python links to neither a sanitizer nor the C++ library that the sanitizer wraps.
preload = LD_PRELOAD="$(foreach name,$(1) stdc++,$(shell $(CXX) -print-file-name=lib$(name).so))"

.PHONY: demo test test-asan test-tsan lint format fuzz benchmark clean
.PRECIOUS: .venv/group-%

demo: .venv/installed
	@mkdir -p $(DEMO)
ifndef DATA
	@echo "Collecting SciPy's docstrings. The model will learn which subpackage each is from."
	@$(BIN)/python examples/docstrings.py > $(DEMO)/docstrings.csv
endif
	$(BIN)/softmargin train "$(or $(DATA),$(DEMO)/docstrings.csv)" -o $(DEMO)/demo.model \
		--report $(DEMO)/report.html $(ARGS)
ifndef DATA
	$(BIN)/softmargin explain $(DEMO)/demo.model "Design a low-pass filter"
endif
	@echo "The report is $(DEMO)/report.html"

test: .venv/installed .venv/group-test
	$(BIN)/pytest -q $(ARGS)

# A sanitizer ends the process, and with it whatever pytest has captured of its report.
test-asan: build/address/installed
	$(call preload,asan) ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:abort_on_error=1 \
		UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1 \
		$(<D)/bin/python -m pytest -q --capture=sys -m "not large" $(ARGS)

test-tsan: build/thread/installed
	$(call preload,tsan) TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1 \
		$(<D)/bin/python -m pytest -q --capture=sys -m "not large" $(or $(ARGS),$(THREADED_TESTS))

lint: .venv/installed .venv/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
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
	@echo "Making a Python environment in .venv"
	@$(PYTHON) -m venv .venv
	@touch $@

.venv/group-%: pyproject.toml .venv/created
	@echo "Installing the $* tools"
	@$(INSTALL) --group $*
	@touch $@

.venv/installed: .venv/group-build $(CORE)
	@echo "Compiling the core and installing its libraries. The first time takes a few minutes."
	@$(INSTALL) --no-build-isolation -Cbuild-dir=build -e . \
		"-Ccmake.define.SOFTMARGIN_INSTRUCTION_SETS=$(INSTRUCTION_SETS)"
	@touch $@

# A sanitized core has an environment of its own, which borrows every other package. It is not
# forced to inline, which would take minutes to compile.
build/%/installed: .venv/group-build .venv/group-test $(CORE)
	$(BIN)/python -m venv --without-pip $(@D)
	$(BIN)/python -c 'import sys; print(*sys.path, sep="\n")' \
		> "$$(echo $(@D)/lib/*/site-packages)/borrowed.pth"
	$(BIN)/pip --python $(@D)/bin/python install -q --no-build-isolation --no-deps -e . \
		-Cbuild-dir=$(@D)/core -Ccmake.build-type=None \
		-Ccmake.define.SOFTMARGIN_INSTRUCTION_SETS=baseline \
		-Ccmake.define.CMAKE_CXX_FLAGS="-g1 -DSOFTMARGIN_INLINE= $(SANITIZE_$*)"
	touch $@
