# The programs of the tests on changing the kernel, --trace and --count. The rules are in fixtures.mk.
variant.preload = $(gcc) -O2 -shared -fPIC $(in) -o $(out)
variant.gcc-frames = $(variant.gcc-O2) -fno-omit-frame-pointer -fno-optimize-sibling-calls

flags.gauges := -pthread
$(call fixture,saboteur,saboteur.c,preload)
$(call fixture,holder,holder.c,gcc-O2)
$(call fixture,gauges,gauges.c fixture.h,gcc-O0 gcc-O2 clang-O2 gcc-frames debuglink)

variant.static = $(variant.gcc-O2) -static -gz=zlib
$(call fixture,ring,ring.c fixture.h,gcc-O2 static)

$(call fixture,nobpf,nobpf.c,gcc-O2)
$(call fixture,lookout,lookout.c fixture.h,gcc-O2)
$(call fixture,parcels,parcels.c fixture.h,gcc-O2)
variant.library-initial-exec = $(call library,-ftls-model=initial-exec)
variant.library-descriptors = $(call library,-mtls-dialect=gnu2)
variant.library-split = $(call library,-gsplit-dwarf)
variant.library-merged = gcc -g -O2 -static $(in) -o $(out)
$(call fixture,threadlocal,threadlocal.c threadlocal_lib.c threadlocal.map fixture.h,library \
	library-initial-exec library-descriptors library-split library-merged)

$(call fixture,brood,brood.c fixture.h,gcc-O2)
flags.pinned := -nostdlib -static -Wl,-Ttext=0x401000,--build-id=0x0123456789abcdef0123456789abcdef01234567
variant.pinned = $(gcc) $(in) -o $(out)
$(call fixture,pinned,pinned.s,pinned)

$(call fixture,journeys,journeys.c fixture.h,gcc-O0 gcc-O2 clang-O2)
$(call fixture,journeys_cxx,journeys_cxx.cc fixture.h,gcc-O2 clang-O0)
$(call fixture,journeys_rs,journeys_rs.rs,rust-O0 rust-O3)
$(call fixture,journeys_go,journeys_go.go,go go-noopt)
$(call fixture,tills,tills.c fixture.h,gcc-O0 gcc-O2)
$(call fixture,overtake,overtake.c fixture.h,gcc-O2)
# It is all in the library, whose functions call each other through the PLT.
variant.library-whole = gcc -g -O2 -shared -fPIC $(in) -o lib$(out).so && \
	gcc -L. -l$(out) -Wl,-rpath,"$$PWD" -o $(out)
$(call fixture,detours,detours.c fixture.h,gcc-O2 library-whole)
$(call fixture,greenlets,greenlets.c fixture.h,gcc-O2 clang-O2)
$(call fixture,towers,towers.c fixture.h,gcc-O0 gcc-O2 clang-O2)
$(call fixture,heirs,heirs.cc fixture.h,gcc-O0 gcc-O2 libcxx-O2)
$(call fixture,heirs_rs,heirs_rs.rs,rust-O0)
$(call fixture,porter,porter.c fixture.h,gcc-O0 gcc-O2 clang-O2)
variant.generated = /usr/bin/python3 -B $(in) >$(out).c && gcc -g -O1 -fwrapv -w $(out).c -o $(out)
$(call fixture,formulas,formulas.py,generated)
flags.mongrel := -std=c++17
$(call fixture,mongrel,mongrel.cc fixture.h,gcc-O2)
flags.crew := -pthread
$(call fixture,crew,crew.c fixture.h,gcc-O0 gcc-O2)
$(call fixture,hoarder,hoarder.c,gcc-O2)
$(call fixture,switchboard,switchboard.c switchboard_lib.c fixture.h,with-library)
$(call fixture,elsewhen,elsewhen.c,gcc-O2)
flags.relay := -pthread
$(call fixture,relay,relay.c fixture.h,gcc-O0 gcc-O2 clang-O2)
flags.relay_cxx := -pthread
$(call fixture,relay_cxx,relay_cxx.cc fixture.h,gcc-O2)
$(call fixture,relay_rs,relay_rs.rs,rust-2021-O0)
$(call fixture,relay_go,relay_go.go,go)
$(call fixture,kitchen,kitchen.c fixture.h,gcc-O0 gcc-O2)
variant.gcc-endbr = $(variant.gcc-O2) -fcf-protection
$(call fixture,turnstile,turnstile.c fixture.h,gcc-O0 gcc-O2 gcc-endbr gcc-cet clang-O2)
$(call fixture,barge,barge.c,gcc-O0 gcc-O2 gcc-Os gcc-cet gcc-dwarf4 clang-O2)
variant.with-twins = gcc -g -O2 -shared -fPIC $(second) -o libfirst.so && \
	gcc -g -O2 -shared -fPIC -DROOM=900 -DNAME=second $(second) -o libsecond.so && \
	$(gcc) -g -O2 $(in) -Wl,-rpath,'$$ORIGIN' -o $(out)
$(call fixture,lodger,lodger.c lodger_lib.c fixture.h,with-twins)
$(call fixture,unheeded,unheeded.c fixture.h,gcc-O2)
$(call fixture,pitfalls,pitfalls.cc fixture.h,gcc-O2 clang-O2)
