# make static: one file that runs on a machine with no libraries.
STATIC_WRAPPED := dlopen getpwuid getpwuid_r getpwnam_r

.PHONY: static
static: $(BUILD)/probe-static

$(BUILD)/probe-static: $(MAIN) $(BUILD)/obj/dwarf/base/static.o $(BUILD)/libprobe.a
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -o $@ $^ $(CAPSTONE_UNUSED) \
		$(STATIC_WRAPPED:%=-Wl,--wrap=%) -Wl,--start-group \
		$(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) -lc -liberty -Wl,--end-group
