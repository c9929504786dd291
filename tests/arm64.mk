# make arm64-fixtures: programs with a C library, for the arm64 guest. scripts/arm64.mk has the sysroot.
arm64_cc = $(ARM64_CC) -gdwarf-5 -fuse-ld=lld -Wl,--build-id
variant.arm64-O0 = $(arm64_cc) -O0 $(in) -o $(out)
variant.arm64-O2 = $(arm64_cc) -O2 -fomit-frame-pointer -mbranch-protection=standard $(in) -o $(out)
# Only its frame pointers lead from one function to the next.
variant.arm64-no-cfi = $(arm64_cc) -O0 -g0 -fno-unwind-tables -fno-asynchronous-unwind-tables \
	$(in) -o $(out)
variant.arm64-library = $(arm64_cc) -O2 -shared -fPIC '$(CURDIR)/$(word 2,$^)' -o lib$(out).so && \
	$(arm64_cc) -O0 '$(CURDIR)/$<' -L. -l$(out) -Wl,-rpath,"$$PWD" -o $(out)

# They stay out of build/fixtures, where tests on the host take every variant that they find.
define arm64_fixture_rule
arm64-fixtures: $(3:%=build/arm64/fixtures/$(1)/%/$(1))
$(3:%=build/arm64/fixtures/$(1)/%/$(1)): build/arm64/fixtures/$(1)/%/$(1): $(2:%=tests/fixtures/%) \
		| arm64-sysroot
	@mkdir -p $$(@D)
	cd $$(@D) && $$(variant.arm64-$$*)
endef
arm64_fixture = $(eval $(call arm64_fixture_rule,$(1),$(2),$(3)))
.PHONY: arm64-fixtures

$(call arm64_fixture,gauges,gauges.c fixture.h,O0 O2 no-cfi)
$(call arm64_fixture,callers,callers.c callers_lib.c fixture.h,O2)
$(call arm64_fixture,reader,reader.c,O2)
$(call arm64_fixture,threadlocal,threadlocal.c threadlocal_lib.c fixture.h,O0 library)
$(call arm64_fixture,journeys,journeys.c fixture.h,O0 O2)
$(call arm64_fixture,detours,detours.c fixture.h,O2)
$(call arm64_fixture,turnstile,turnstile.c fixture.h,O0 O2)
$(call arm64_fixture,tides,tides.c fixture.h,O2)
$(call arm64_fixture,dials,dials.c fixture.h,O2)
