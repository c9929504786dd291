# tests/fuzz/NAME.c is linked with libFuzzer (make fuzzers), or with replay.c for scripts/check.
FUZZ_SOURCES := $(filter-out %/replay.c,$(wildcard tests/fuzz/*.c))
FUZZ_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(FUZZ_SOURCES))
FUZZ_DRIVER := $(BUILD)/obj/tests/fuzz/replay.o

.PHONY: fuzzers fuzz-programs
fuzz-programs: $(FUZZ_PROGRAMS)

fuzzers:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		LDFLAGS=-fsanitize=fuzzer FUZZ_DRIVER= fuzz-programs

$(FUZZ_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(FUZZ_DRIVER) $(BUILD)/libsupport.a \
		$(BUILD)/libprobe.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROBE_LIBS)
