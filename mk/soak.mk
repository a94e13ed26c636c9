# The fault suite's long run, and the variants of its application.
.PHONY: soak

SANITIZED := $(BUILD)/tests/unruly-address $(BUILD)/tests/unruly-thread
FAULT_PROGRAMS := $(SANITIZED) $(addprefix $(BUILD)/tests/,attached audit confine scribbler unruly \
	plugin_unruly.so plugin_unruly-static.so)
test-programs: $(FAULT_PROGRAMS)

$(SANITIZED): $(BUILD)/tests/unruly-%: tests/programs/faults/unruly.c $(SHARED_LIBRARIES)
	@mkdir -p $(@D)
	$(PROGRAM_C) -fsanitize=$*,undefined $< $(LINK_SHARED) -o $@

soak: test-programs
	BUILD=$(BUILD) scripts/soak
