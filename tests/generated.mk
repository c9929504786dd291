# Programs that are drawn at random. Each generator builds its own, as the variant's name says.
# $(call drawn,PROGRAM,VARIANTS)
define drawn_rule
fixtures: $(2:%=$(FIXTURES)/$(1)/%/$(1))
$(2:%=$(FIXTURES)/$(1)/%/$(1)): $(FIXTURES)/$(1)/%/$(1): tests/fixtures/$(1).py
	@rm -rf $$(@D) && mkdir -p $$(@D)
	cd $$(@D) && RUSTC='$$(RUSTC)' /usr/bin/python3 -B $$(in) $$*
endef
drawn = $(eval $(call drawn_rule,$(1),$(2)))

$(call drawn,signatures,gcc-O0 gcc-O2 gcc-O3-lto gcc-asan clang-O0 clang-O2 gxx-O2 clangxx-O2 rust-O0 \
	rust-O3 go)
$(call drawn,chains,gcc clang large musl cgo)
