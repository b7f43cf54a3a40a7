ARITHMETIC_TESTS = tests/arithmetic/built_in tests/arithmetic/copies tests/arithmetic/registries \
	tests/arithmetic/user
check_PROGRAMS += $(ARITHMETIC_TESTS)
TESTS += $(ARITHMETIC_TESTS)

tests_arithmetic_built_in_SOURCES = tests/arithmetic/built_in.c tests/arithmetic/reference.c \
	tests/arithmetic/reference.h
tests_arithmetic_built_in_LDADD = libbase.la libtap.la -lm

tests_arithmetic_copies_LDADD = libbase.la libtap.la

# It looks inside the registries, which the shared library hides, so it links the library's parts.
tests_arithmetic_registries_LDADD = src/api/operators.lo libdevice.la libbase.la libtap.la

tests_arithmetic_user_LDADD = libbase.la libtap.la
