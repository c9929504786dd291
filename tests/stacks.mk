# The programs of the tests on --stack. The rules are in fixtures.mk.
calling = gcc -O2 -s -shared -fPIC '$(CURDIR)/$(word 2,$^)' -o lib$(out).so && \
	$(1) -O2 -pthread '$(CURDIR)/$<' -L. -l$(out) -Wl,-rpath,"$$PWD",--no-as-needed -lgcc_s -o $(out)
variant.calling-gcc = $(call calling,gcc -g)
variant.calling-clang = $(call calling,clang -gdwarf-5)
variant.calling-lines = $(call calling,clang -gdwarf-5 -gline-tables-only)
variant.calling-no-cfi = $(call calling,gcc -fno-omit-frame-pointer -fno-asynchronous-unwind-tables)
$(call fixture,callers,callers.c callers_lib.c fixture.h,calling-gcc calling-clang calling-lines \
	calling-no-cfi)
$(call fixture,couriers,couriers.cc fixture.h,gcc-O2)
$(call fixture,porters,porters.rs,rust-O3)
$(call fixture,runners,runners.go,go go-stripped)
variant.musl = musl-gcc -g -O2 -static $(in) -o $(out)
$(call fixture,byways,byways.c fixture.h,gcc-frames musl)
variant.go-cgo = $(subst CGO_ENABLED=0,CGO_ENABLED=1 CC=gcc,$(go)) $(in)
$(call fixture,ferry,ferry.go,go-cgo)
