# `make check-abi` compares a build that has -g with the recorded interface, and `make update-abi`
# records what has been added to it. See docs/install.md.
.PHONY: check-abi update-abi
check-abi update-abi: %-abi: librondo.la plugins/rondo-cpu.la
	$(srcdir)/abi/hold $*

EXTRA_DIST += abi/constants.txt abi/hold abi/librondo.abi abi/plugin.abi abi/private.supp \
	abi/trim.awk
