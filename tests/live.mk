# The programs of the tests on changing the kernel, --trace and --count. The rules are in fixtures.mk.
variant.preload = $(gcc) -O2 -shared -fPIC $(in) -o $(out)
variant.gcc-frames = $(variant.gcc-O2) -fno-omit-frame-pointer -fno-optimize-sibling-calls

flags.gauges := -pthread
$(call fixture,saboteur,saboteur.c,preload)
$(call fixture,holder,holder.c,gcc-O2)
$(call fixture,gauges,gauges.c fixture.h,gcc-O0 gcc-O2 clang-O2 gcc-frames)

variant.static = $(variant.gcc-O2) -static -gz=zlib
$(call fixture,ring,ring.c fixture.h,gcc-O2 static)
