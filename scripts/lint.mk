# make lint: formatting, clang-tidy, shellcheck and the rules between the layers.
LINT_C := $(wildcard $(addsuffix /*.c,dwarf/* tracefs tracefs/* probe/* tests tests/unit tests/vm tests/fuzz \
	tests/support))
LINT_HEADERS := $(wildcard */*.h dwarf/*/*.h tracefs/*/*.h probe/*/*.h tests/*/*.h)
LINT_FIXTURES := $(wildcard tests/fixtures/*.c tests/fixtures/*.cc)
LINT_SHELL = $(shell grep -rlE '^.!/bin/(ba)?sh|^. shellcheck shell=' scripts tests .ci)

.PHONY: lint lint-format lint-tidy lint-shell lint-layering
lint: lint-format lint-tidy lint-shell lint-layering

lint-format:
	@clang-format --dry-run --Werror $(LINT_C) $(LINT_HEADERS) $(LINT_FIXTURES)

lint-shell:
	@shellcheck -x $(LINT_SHELL)

lint-layering: $(OBJECTS)
	@scripts/layering $(BUILD)/obj

lint-tidy: $(patsubst %,$(BUILD)/lint/%.ok,$(LINT_C) $(LINT_FIXTURES))

$(BUILD)/lint/%.ok: % .clang-tidy $(LINT_HEADERS)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(if $(filter $<,$(LINT_FIXTURES)),,$(PROBE_CPPFLAGS)) \
		$(filter -std=c++%,$(flags.$(basename $(<F)))) -fno-caret-diagnostics
	@touch $@
