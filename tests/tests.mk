# Test programs: tests/unit/NAME.c runs on the host, tests/vm/NAME.c in a guest.
# Both link libprobe.a and the helpers in tests/support/.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
VM_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/vm/*.c))
SUPPORT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))

.PHONY: unit-programs vm-programs sanitized check
unit-programs: $(UNIT_PROGRAMS)
vm-programs: $(VM_PROGRAMS)

sanitized:
	$(MAKE) BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' all unit-programs fuzz-programs

check:
	scripts/check

$(UNIT_PROGRAMS) $(VM_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libsupport.a $(BUILD)/libprobe.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROBE_LIBS)

$(BUILD)/libsupport.a: $(SUPPORT_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcs $@ $^

-include $(wildcard $(BUILD)/obj/tests/*/*.d)
