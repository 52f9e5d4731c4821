# make -C fuzz [svmlight] [text] [model] [SECONDS=600] [FLAGS=libFuzzer's options]
CXX := clang++
PYTHON := ../.venv/bin/python
SECONDS := 600
WORK := ../build/fuzz
SANITIZE := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
OPTIONS = -max_total_time=$(SECONDS) -timeout=25 -print_final_stats=1 \
	-artifact_prefix=$(WORK)/$@- $(FLAGS) $(WORK)/$@-corpus

IO := svmlight_parser svmlight_formatter
TEXT := analyzer counter bags normalizer reader sorter term_order term_table unicode vocabulary \
	buffer monitor team
vpath %.cpp ../csrc/base ../csrc/io ../csrc/text

.PHONY: all svmlight text model
all: svmlight text model

svmlight: $(WORK)/svmlight | $(WORK)/svmlight-corpus
	$< -max_len=2048 -len_control=10 -dict=svmlight.dict $(OPTIONS)

text: $(WORK)/text | $(WORK)/text-corpus
	$< -max_len=400 -len_control=10 $(OPTIONS)

model: | $(WORK)/model-corpus
	PYTHONPATH=../tests $(PYTHON) model.py -max_len=50000 $(OPTIONS) ../tests/saved/*

$(WORK)/svmlight: $(patsubst %,$(WORK)/%.o,svmlight $(IO))
$(WORK)/text: $(patsubst %,$(WORK)/%.o,text $(TEXT))
$(WORK)/svmlight $(WORK)/text:
	$(CXX) $(SANITIZE) $^ -o $@

$(WORK)/%.o: %.cpp
	@mkdir -p $(WORK)
	$(CXX) -std=c++20 -O1 -gline-tables-only -MMD -MP -I../csrc $(SANITIZE) -c $< -o $@

$(WORK)/%-corpus:
	mkdir -p $@

-include $(wildcard $(WORK)/*.d)
