# The files that CMake's find_package(Rondo) looks for.
cmakedir = $(libdir)/cmake/Rondo
cmake_DATA = cmake/RondoConfig.cmake cmake/RondoConfigVersion.cmake

from_cmakedir = $$(realpath -ms --relative-to='$(cmakedir)' '$(1)')

$(cmake_DATA): cmake/%: cmake/%.in Makefile
	$(AM_V_GEN)$(MKDIR_P) cmake && sed -e 's|[@]version@|$(VERSION)|' \
	    -e 's|[@]soname@|librondo.so.$(soversion)|' -e 's|[@]cmakedir@|$(cmakedir)|' \
	    -e "s|[@]libdir@|$(call from_cmakedir,$(libdir))|" \
	    -e "s|[@]includedir@|$(call from_cmakedir,$(includedir))|" \
	    -e "s|[@]bindir@|$(call from_cmakedir,$(bindir))|" $< >$@

EXTRA_DIST += cmake/RondoConfig.cmake.in cmake/RondoConfigVersion.cmake.in
CLEANFILES += $(cmake_DATA)
