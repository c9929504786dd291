VERSION := 1.0.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

PACKAGES := glib-2.0 libdw libelf libtracefs libtraceevent capstone libbpf json-c libdeflate \
	libzstd liblzma
WARNINGS := -Wall -Wextra -Werror -Wformat=2 -Wno-format-nonliteral -Wmissing-prototypes
PROBE_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DPROBE_VERSION='"$(VERSION)"' -iquote . \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
PROBE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -pthread

SOURCES := $(wildcard dwarf/*.c tracefs/*.c probe/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
MAIN := $(BUILD)/obj/probe/main.o

.PHONY: all clean
all: $(BUILD)/probe

$(BUILD)/probe: $(MAIN) $(BUILD)/libprobe.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROBE_LIBS)

$(BUILD)/libprobe.a: $(filter-out $(MAIN),$(OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROBE_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
-include $(wildcard scripts/*.mk tests/*.mk)
